//! Finds out whether aptus can drive the loaded LLVM, by having it read the module in `probe.ll`.
//!
//! Two numberings are private to LLVM and have no query: the kinds of metadata, and the bits of the
//! `memory` attribute. They are learned from that module. The rest of what the wrapper assumes is
//! checked against it: the members of the enums that it mirrors, and the positions of operands. So
//! an LLVM that has changed one of them is refused before it can miscompile a kernel.
//!
//! Passes, attributes and intrinsics go by name, and each is checked where it is used.

use super::{
    Context, DebugKind, DebugNode, FastMath, Function, Llvm, LlvmError, Module, Opcode, Slot,
    Terminator, Value,
};
use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::sync::OnceLock;

const SAMPLE: &str = include_str!("probe.ll");

/// The versions that are tested. A later one is used if it passes the checks.
const TESTED: RangeInclusive<u32> = 20..=23;

/// The kind of each node in the sample's list `!0`.
const DEBUG_KINDS: [DebugKind; 10] = {
    use DebugKind::*;
    [
        Text,
        List,
        DerivedType,
        CompositeType,
        Signature,
        Function,
        Block,
        Block,
        Namespace,
        Variable,
    ]
};

/// The numbers that the loaded LLVM uses.
pub(super) struct Numbering {
    pub(super) debug_kinds: Vec<(u32, DebugKind)>,
    /// The value of the `memory` attribute for each [`Reach`](super::attribute::Reach).
    pub(super) memory: [u64; 3],
}

static NUMBERING: OnceLock<Numbering> = OnceLock::new();

pub(super) fn numbering() -> &'static Numbering {
    NUMBERING.get().expect("loading LLVM runs the probe")
}

pub(super) fn run(llvm: Llvm) -> Result<(), LlvmError> {
    static VERDICT: OnceLock<Result<(), LlvmError>> = OnceLock::new();
    VERDICT.get_or_init(|| probe(llvm, SAMPLE)).clone()
}

/// The error for an LLVM that aptus cannot drive.
pub(super) fn refusal(llvm: Llvm, reason: impl Display) -> LlvmError {
    LlvmError(format!(
        "this version of aptus works with LLVM {} to {}, and not with this LLVM {}: {reason}\n\
         help: update aptus, or use a Rust release that has one of those versions",
        TESTED.start(),
        TESTED.end(),
        llvm.version()
    ))
}

/// How LLVM differs from what the wrapper assumes.
type Difference = String;

fn probe(llvm: Llvm, sample: &str) -> Result<(), LlvmError> {
    if llvm.version() < *TESTED.start() {
        return Err(refusal(llvm, "it is too old"));
    }
    let context = Context::new(llvm);
    let module = (context.parse_text(sample)).map_err(|error| {
        refusal(
            llvm,
            format_args!("it cannot read a sample module: {error}"),
        )
    })?;
    check(&module, sample).map_err(|difference| refusal(llvm, difference))
}

fn check(module: &Module, sample: &str) -> Result<(), Difference> {
    let function = |name| module.function(name).expect("the sample has it");
    let instructions = function("instructions").instructions();
    let lines = (sample.lines()).filter_map(|line| line.strip_prefix("  ")?.split_once("; "));
    for (&instruction, (text, expected)) in instructions.iter().zip(lines) {
        agree(text.trim(), reading(instruction).as_str(), expected)?;
    }
    for global in module.globals() {
        agree(
            "a linkage",
            format!("{:?}", global.linkage()),
            global.value().name(),
        )?;
    }
    check_types(function("types"))?;

    let last = *instructions.last().expect("the sample has instructions");
    let nodes = debug_nodes(last, module.context())?;
    let memory = |name| function(name).attribute(Slot::Function, "memory");
    let [Some(none), Some(arguments), Some(hidden)] =
        ["no_memory", "argument_memory", "hidden_memory"].map(memory)
    else {
        return Err("it drops the attribute `memory`".to_owned());
    };
    NUMBERING.get_or_init(|| Numbering {
        debug_kinds: nodes
            .map(DebugNode::raw_kind)
            .into_iter()
            .zip(DEBUG_KINDS)
            .collect(),
        memory: [none, arguments, hidden],
    });
    check_debug_nodes(nodes)
}

fn agree<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Result<(), Difference> {
    match found == expected {
        true => Ok(()),
        false => Err(format!(
            "`{what}` reads as {found:?} in place of {expected:?}"
        )),
    }
}

/// What the wrapper makes of an instruction, in the form of the sample's comments.
fn reading(instruction: Value) -> String {
    use Opcode::*;
    let opcode = instruction.opcode().unwrap_or(Other);
    let mut words = vec![format!("{opcode:?}")];
    // The compiler asks a terminator for its parts, since their positions differ between versions.
    if instruction.next_instruction().is_none() {
        return match instruction.block().terminator() {
            Terminator::Jump(to) => format!("Jump {}", to.value().name()),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                let names = [condition, then.value(), otherwise.value()].map(Value::name);
                format!("Branch {}", names.join(" "))
            }
            _ => words.concat(),
        };
    }
    words.extend(instruction.operands().into_iter().map(Value::name));
    match opcode {
        ICmp => words.push(format!("{:?}", instruction.int_predicate())),
        FCmp => words.push(format!("{:?}", instruction.float_predicate())),
        AtomicRmw => words.push(format!("{:?}", instruction.atomic_op())),
        _ => {}
    }
    if matches!(opcode, Load | Store | AtomicRmw | Fence) {
        words.push(format!("{:?}", instruction.ordering()));
    }
    for (flags, name) in [
        (FastMath::REASSOCIATE, "reassociate"),
        (FastMath::RECIPROCAL, "reciprocal"),
        (FastMath::CONTRACT, "contract"),
    ] {
        words.extend((instruction.fast_math() == flags).then(|| name.to_owned()));
    }
    words.join(" ")
}

fn check_types(function: Function) -> Result<(), Difference> {
    let types = function.params().into_iter().map(Value::ty);
    let kinds = types
        .chain([function.result_type()])
        .map(|ty| format!("{:?}", ty.kind()));
    agree(
        "a list of types",
        kinds.collect::<Vec<_>>().join(" ").as_str(),
        "Float(16) Float(32) Float(64) Float(128) Int(7) Struct Array(i8, 2) \
         Pointer { address_space: 3 } Vector(i8, 2) Void",
    )
}

/// The nodes in the sample's list `!0`, which `instruction` holds.
fn debug_nodes<'c>(
    instruction: Value<'c>,
    context: &'c Context,
) -> Result<[DebugNode<'c>; DEBUG_KINDS.len()], Difference> {
    let list = DebugNode::attached(instruction, "debug_nodes", context);
    let nodes: Vec<_> = list
        .into_iter()
        .flat_map(DebugNode::raw_operands)
        .flatten()
        .collect();
    (nodes.try_into()).map_err(|_| "it drops debug information".to_owned())
}

fn check_debug_nodes(nodes: [DebugNode; DEBUG_KINDS.len()]) -> Result<(), Difference> {
    agree(
        "a list of metadata",
        nodes.map(DebugNode::kind),
        DEBUG_KINDS,
    )?;
    let [
        _,
        variables,
        field,
        structure,
        signature,
        function,
        block,
        inner_block,
        module,
        variable,
    ] = nodes;
    let names = [
        field.name(),
        structure.name(),
        module.name(),
        function.name(),
        function.symbol(),
    ];
    agree(
        "a list of names in debug information",
        names.each_ref().map(Option::as_deref),
        ["field", "struct", "module", "function", "symbol"].map(Some),
    )?;
    let is_inside = |(node, scope): (DebugNode, DebugNode)| node.parent() == Some(scope);
    agree(
        "a list of scopes",
        [
            (structure, module),
            (function, module),
            (block, function),
            (inner_block, block),
            (variable, block),
        ]
        .map(is_inside),
        [true; 5],
    )?;
    let holds = |(node, part): (DebugNode, DebugNode)| {
        let parts = node.parts();
        parts.contains(&part)
            || parts
                .iter()
                .any(|list| list.kind() == DebugKind::List && list.parts().contains(&part))
    };
    agree(
        "a list of references in debug information",
        [
            (function, signature),
            (function, variables),
            (signature, structure),
            (structure, field),
            (field, structure),
            (variable, structure),
        ]
        .map(holds),
        [true; 6],
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AtomicOp, FloatPredicate, IntPredicate, Ordering};

    #[test]
    fn the_sample_has_every_member_of_the_mirrored_enums() {
        fn assert_covered(members: &[impl Debug]) {
            for member in members.iter().map(|member| format!("{member:?}")) {
                assert!(
                    SAMPLE.split_whitespace().any(|word| word == member),
                    "{member}"
                );
            }
        }
        assert_covered(Opcode::ALL);
        assert_covered(IntPredicate::ALL);
        assert_covered(FloatPredicate::ALL);
        assert_covered(Ordering::ALL);
        assert_covered(AtomicOp::ALL);
    }

    /// To the wrapper, a changed sample looks like an LLVM that has changed its numbers.
    #[test]
    fn an_llvm_that_reads_the_sample_otherwise_is_refused() {
        for (usual, changed, reason) in [
            (
                "udiv i32",
                "sdiv i32",
                r#"reads as "SDiv i j" in place of "UDiv i j""#,
            ),
            ("icmp ult", "icmp ule", "ICmp i j Ule"),
            (
                "i32 %i, i32 %j monotonic",
                "i32 %j, i32 %i monotonic",
                "CmpXchg p j i",
            ),
            ("label %b, label %d", "label %d, label %b", "Branch c d b"),
            ("arcp", "afn", "reciprocal"),
            ("= internal", "= private", "a linkage"),
            ("fp128", "x86_fp80", "a list of types"),
            (
                r#"linkageName: "symbol", "#,
                "",
                "names in debug information",
            ),
            ("Block(scope: !5)", "Block(scope: !8)", "scopes"),
            ("freeze", "thaw", "cannot read a sample module"),
        ] {
            let error = probe(Llvm::for_tests(), &SAMPLE.replace(usual, changed)).unwrap_err();
            let error = error.to_string();
            assert!(
                error.contains("works with LLVM 20 to 23") && error.contains(reason),
                "{error}"
            );
        }
    }
}
