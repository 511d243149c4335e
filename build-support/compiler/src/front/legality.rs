//! Finds what no device can do in an optimised kernel.

use super::requirements::Header;
use crate::analysis::cfg::canonicalise;
use crate::analysis::uniformity::{Divergence, divergent_collectives, has_collectives};
use crate::diagnostic::{Diagnostic, Frame, Tracer, rust_path, symbols_in};
use aptus_core::requirements::Requirements;
use aptus_core::symbols::{self, HOST_ONLY, Intrinsic};
use aptus_llvm::{Function, Global, LlvmError, Module, Value};
use std::collections::HashSet;

/// LLVM's intrinsics that are about one processor, or about a call stack.
const HOST_INTRINSICS: &[&str] = &[
    "x86.",
    "aarch64.",
    "arm.",
    "riscv.",
    "ppc.",
    "s390.",
    "loongarch.",
    "va_",
    "returnaddress",
    "frameaddress",
    "debugtrap",
    "readcyclecounter",
];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Fault {
    Heap,
    /// Input, output, threads, clocks and all else that needs an operating system.
    System,
    HostApi,
    Foreign(String),
    Assembly,
    HostIntrinsic(String),
    ThreadLocal,
    MutableStatic(String),
    Recursion(String),
    IndirectCall,
    FunctionAddress(String),
}

impl Fault {
    /// What the code does, and how to mend it.
    fn explain(&self) -> (String, &'static str) {
        match self {
            Self::Heap => (
                "uses the heap".into(),
                "a device has no allocator; use an array, or pass in a buffer",
            ),
            Self::System => (
                "needs the operating system".into(),
                "a device has no files, console, clock or threads; write results to a buffer",
            ),
            Self::HostApi => (
                "uses the host's side of aptus".into(),
                "devices, queues, buffers and launches exist only on the host",
            ),
            Self::Foreign(name) => (
                format!("calls the foreign function `{name}`"),
                "only Rust code can be compiled for a device",
            ),
            Self::Assembly => (
                "uses inline assembly".into(),
                "write it in Rust, or put a portable form under `#[cfg(aptus_device)]`",
            ),
            Self::HostIntrinsic(name) => (
                format!("uses the host's instruction `{name}`"),
                "use portable operations; a dependency may have a feature that turns its SIMD code off",
            ),
            Self::ThreadLocal => (
                "uses a thread-local".into(),
                "keep the value in a variable of the kernel",
            ),
            Self::MutableStatic(name) => (
                format!("uses the mutable static `{name}`"),
                "a device cannot see the host's memory; pass a value, or a buffer of atomics",
            ),
            Self::Recursion(name) => (
                format!("calls `{name}` recursively"),
                "a device has no call stack; use a loop, with an array for the pending work",
            ),
            Self::IndirectCall => (
                "calls a function that is chosen at run time".into(),
                "use generics or `match` on an enum, in place of `dyn` and function pointers",
            ),
            Self::FunctionAddress(name) => (
                format!("keeps the address of `{name}`"),
                "a function has no address on a device; keep an enum instead",
            ),
        }
    }

    fn of_declaration(function: Function) -> Option<Self> {
        let name = function.name();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            let is_host = HOST_INTRINSICS
                .iter()
                .any(|prefix| intrinsic.starts_with(prefix));
            return is_host.then(|| Self::HostIntrinsic(intrinsic.to_owned()));
        }
        if Intrinsic::from_symbol(&name).is_some() || symbols::is_routine(&name) {
            return None;
        }
        Some(if name == HOST_ONLY {
            Self::HostApi
        } else {
            Self::of_library(&name).unwrap_or_else(|| Self::Foreign(rust_path(&name)))
        })
    }

    fn of_global(global: Global) -> Option<Self> {
        let name = global.value().name();
        if global.is_thread_local() {
            Some(Self::ThreadLocal)
        } else {
            let fault =
                || Self::of_library(&name).unwrap_or_else(|| Self::MutableStatic(rust_path(&name)));
            global.initializer().is_none().then(fault)
        }
    }

    fn of_library(symbol: &str) -> Option<Self> {
        let path = rust_path(symbol);
        let path = path.trim_start_matches(['<', '&']);
        if path.starts_with("alloc::") || path.contains("__rust_") && path.contains("alloc") {
            Some(Self::Heap)
        } else {
            path.starts_with("std::").then_some(Self::System)
        }
    }

    /// Only the faults nearest to the cause are reported. The host's API explains all that lies
    /// behind it, `println!` the calls through pointers, and such a call the addresses in a vtable.
    fn remoteness(&self) -> u8 {
        match self {
            Self::HostApi => 0,
            Self::IndirectCall => 2,
            Self::FunctionAddress(_) => 3,
            _ => 1,
        }
    }
}

/// What the kernel does that no device can. Without debug information, errors point at its name.
pub(crate) fn check<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    header: &Header,
) -> Vec<Diagnostic> {
    let (tracer, faults) = (Tracer::new(module), faults(module, kernel));
    faults
        .iter()
        .map(|(fault, at)| report(fault, chain_of(*at, &tracer), header))
        .collect()
}

/// The barriers and sub-group operations that only some work-items may reach. The kernel calls no other function.
pub(crate) fn check_convergence(
    module: &Module,
    header: &Header,
    requirements: &Requirements,
) -> Result<Vec<Diagnostic>, LlvmError> {
    if !has_collectives(module) {
        return Ok(Vec::new());
    }
    let module = &mut module.clone();
    canonicalise(module)?;
    let (tracer, divergences) = (
        Tracer::new(module),
        divergent_collectives(module, header.rank, &header.params, requirements),
    );
    Ok(divergences
        .iter()
        .map(|divergence| report_divergence(divergence, &tracer, header))
        .collect())
}

/// The first instruction with each fault.
fn faults<'c>(module: &Module<'c>, kernel: Function<'c>) -> Vec<(Fault, Value<'c>)> {
    let functions = module.functions();
    let has_bad_symbol = module
        .globals()
        .into_iter()
        .any(|global| Fault::of_global(global).is_some())
        || (functions.iter()).any(|&function| {
            function != kernel
                && (!function.is_declaration() || Fault::of_declaration(function).is_some())
        });
    let mut found = Vec::new();
    for instruction in functions.into_iter().flat_map(Function::instructions) {
        let called = instruction.called_value();
        match called {
            Some(called) if called.is_inline_asm() => found.push((Fault::Assembly, instruction)),
            Some(called) if called.as_function().is_none() => {
                found.push((Fault::IndirectCall, instruction))
            }
            _ => {}
        }
        for symbol in if has_bad_symbol {
            symbols_in(instruction)
        } else {
            Vec::new()
        } {
            let fault = match symbol.as_function() {
                Some(function) if Some(symbol) != called => {
                    Some(Fault::FunctionAddress(rust_path(&function.name())))
                }
                Some(function) if function.is_declaration() => Fault::of_declaration(function),
                Some(function) => Some(Fault::Recursion(rust_path(&function.name()))),
                None => symbol.as_global().and_then(Fault::of_global),
            };
            found.extend(fault.map(|fault| (fault, instruction)));
        }
    }
    let cause = found.iter().map(|(fault, _)| fault.remoteness()).min();
    found.retain(|(fault, _)| Some(fault.remoteness()) == cause);
    // A function's call to itself shows recursion best, and one is enough.
    found.sort_by_key(|(_, at)| at.callee() != Some(at.block().function()));
    let mut seen = HashSet::new();
    found.retain(|(fault, _)| match fault {
        Fault::Recursion(_) => seen.insert(Fault::Recursion(String::new())),
        _ => seen.insert(fault.clone()),
    });
    found
}

/// Hoisting takes an instruction's location away, but what uses its result has one.
fn chain_of<'c>(instruction: Value<'c>, tracer: &Tracer<'c>) -> Vec<Frame> {
    let has_line = |step: &Value| {
        step.debug_location()
            .is_some_and(|location| location.line() != 0)
    };
    let users = std::iter::successors(Some(instruction), |step| step.users().pop());
    outermost_first(tracer.trace(users.take(8).find(has_line).unwrap_or(instruction)))
}

/// The entry point is left out, since the user did not write it.
fn outermost_first(trace: impl Iterator<Item = Frame>) -> Vec<Frame> {
    let mut frames: Vec<_> = trace.collect();
    frames.pop();
    frames.reverse();
    frames
}

/// An error at the last line of the chain that lies in the kernel's own crate.
fn error_in(frames: &[Frame], title: String, does: &str, header: &Header) -> Diagnostic {
    let own = frames
        .iter()
        .rposition(|frame| !frame.is_library() && frame.crate_name() == frames[0].crate_name());
    let at = own
        .map(|own| frames[own].location())
        .filter(|at| at.line != 0);
    let label = match own.and_then(|own| frames.get(own + 1)) {
        Some(callee) => format!("through this call to `{}`", callee.function()),
        None => String::new(),
    };
    Diagnostic::error(title, at.unwrap_or_else(|| header.location.clone()))
        .label(label)
        .chain(frames, does)
}

fn report(fault: &Fault, frames: Vec<Frame>, header: &Header) -> Diagnostic {
    let (does, mend) = fault.explain();
    error_in(
        &frames,
        format!("kernel `{}` {does}", header.path),
        &does,
        header,
    )
    .help(mend)
}

fn report_divergence<'c>(
    divergence: &Divergence<'c>,
    tracer: &Tracer<'c>,
    header: &Header,
) -> Diagnostic {
    let (what, party, mend) = match divergence.collective {
        Intrinsic::Barrier => (
            "a barrier",
            "work-group",
            "move it out of the branch; if the whole work-group does go one way, vouch for that with `barrier_unchecked`",
        ),
        _ => (
            "a sub-group operation",
            "sub-group",
            "move it out of the branch, and choose its operand or use its result there",
        ),
    };
    let title = format!(
        "kernel `{}` has {what} that only some work-items of a {party} may reach",
        header.path
    );
    let frames = outermost_first(tracer.trace_from(divergence.location));
    let error = error_in(&frames, title, &format!("waits for the {party}"), header).help(mend);
    match tracer
        .trace_from(divergence.branch)
        .find(|frame| !frame.is_library() && frame.location().line != 0)
    {
        Some(branch) => error.note("work-items can go different ways here", branch.location()),
        None => error,
    }
}
