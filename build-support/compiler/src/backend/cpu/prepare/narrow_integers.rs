//! The pass `narrow-integers` does integer arithmetic in fewer bits where its values are small, so that a register holds
//! more lanes. Rust counts in `usize`, and image kernels compute with bytes in `i32`.
//!
//! It starts from data that has been extended, and follows the range of each result. Connected instructions all get the
//! one width that holds them all, so that conversions remain only at the edges. Ids are left alone, since their strides
//! matter more. The kernel must be in canonical form, and stays so.
//!
//! ```text
//! %a = zext i1 %p to i64                %a = zext i1 %p to i8
//! %b = zext i1 %q to i64                %b = zext i1 %q to i8
//! %sum = add i64 %a, %b           =>    %sum = add i8 %a, %b
//! %both = icmp ugt i64 %sum, 1          %both = icmp ugt i8 %sum, 1
//! ```

use crate::analysis::cfg::{Cfg, Inst, InstId, Operand};
use aptus_llvm::Opcode::*;
use aptus_llvm::{Builder, IntPredicate, Module, Type, TypeKind, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The least and the greatest value of an integer, taken as signed.
#[derive(Clone, Copy)]
struct Span(i64, i64);

/// How the integers of one web of instructions are held.
#[derive(Clone, Copy)]
struct Narrow<'c> {
    ty: Type<'c>,
    is_signed: bool,
}

pub(super) fn narrow_integers(module: &Module) {
    let cfg = Cfg::of_kernel(module);
    let (mut spans, mut is_data) = (Vec::<Option<Span>>::new(), Vec::<bool>::new());
    // A union-find forest, in which each instruction points to a later one of its web.
    let mut parents = Vec::from_iter(0..cfg.insts.len());
    for (id, inst) in cfg.insts.iter().enumerate() {
        let from_data = |it: &Operand| it.inst.is_some_and(|id| is_data.get(id) != Some(&false));
        is_data
            .push(matches!(inst.opcode, Load | ICmp | FCmp) || inst.operands.iter().any(from_data));
        spans.push(span(inst, &spans).filter(|_| is_data[id]));
        for operand in joined(inst)
            .iter()
            .filter_map(|it| it.inst)
            .filter(|_| spans[id].is_some())
        {
            let root = root(&mut parents, operand);
            parents[root] = id;
        }
    }
    let mut webs = BTreeMap::<InstId, Vec<InstId>>::new();
    for id in (0..cfg.insts.len()).filter(|&id| spans[id].is_some()) {
        webs.entry(root(&mut parents, id)).or_default().push(id);
    }
    let chosen = |web: Vec<InstId>| Some((choose(module, &cfg, &spans, &web)?, web));
    for (narrow, web) in Vec::from_iter(webs.into_values().filter_map(chosen)) {
        rewrite(module, &cfg, &web, narrow);
    }
}

fn root(parents: &mut [InstId], mut id: InstId) -> InstId {
    while parents[id] != id {
        parents[id] = parents[parents[id]];
        id = parents[id];
    }
    id
}

/// The operands that must have the instruction's own width.
fn joined<'i, 'c>(inst: &'i Inst<'c>) -> &'i [Operand<'c>] {
    match inst.opcode {
        ZExt | SExt => &[],
        Select => &inst.operands[1..],
        _ if inst.llvm_intrinsic() == Some("abs") => &inst.operands[..1],
        _ => &inst.operands,
    }
}

/// The values of an instruction that could be done in fewer bits, or for a comparison those of its operands.
fn span(inst: &Inst, spans: &[Option<Span>]) -> Option<Span> {
    let of = |operand: &Operand| match operand.inst {
        Some(id) => spans.get(id).copied()?,
        None => operand.value.as_i64().map(|it| Span(it, it)),
    };
    let typed = joined(inst).first().map_or(inst.value, |it| it.value);
    let TypeKind::Int(bits @ (16 | 32 | 64)) = typed.ty().kind() else {
        return None;
    };
    let from_bits = || inst.operands[0].value.ty().bits().filter(|&it| it < 32);
    let operands: Vec<_> = joined(inst).iter().map(of).collect::<Option<_>>()?;
    let is_constant = inst
        .operands
        .get(1)
        .is_some_and(|it| it.value.is_constant());
    let hull = |Span(a, b), Span(c, d)| Span(a.min(c), b.max(d));
    // No span is longer than 32 bits, so none of this overflows.
    (operands.iter().all(|it| it.fits(32, true))).then_some(())?;
    let span = match (
        inst.opcode,
        inst.llvm_intrinsic().unwrap_or_default(),
        &operands[..],
    ) {
        (ZExt, ..) => Span(0, (1 << from_bits()?) - 1),
        (SExt, ..) => Span(-1 << (from_bits()? - 1), (1 << (from_bits()? - 1)) - 1),
        (Add, _, &[Span(a, b), Span(c, d)]) => Span(a + c, b + d),
        (Sub, _, &[Span(a, b), Span(c, d)]) => Span(a - d, b - c),
        (Mul, _, &[Span(a, b), Span(c, d)]) => [a * d, b * c, b * d]
            .into_iter()
            .fold(Span(a * c, a * c), |all, it| hull(all, Span(it, it))),
        (Shl, _, &[Span(a, b), Span(by @ 0..16, _)]) if is_constant => Span(a << by, b << by),
        (AShr, _, &[Span(a, b), Span(by @ 0..16, _)])
        | (LShr, _, &[Span(a @ 0.., b), Span(by @ 0..16, _)])
            if is_constant =>
        {
            Span(a >> by, b >> by)
        }
        (SDiv, _, &[Span(a, b), Span(by @ 1.., _)])
        | (UDiv, _, &[Span(a @ 0.., b), Span(by @ 1.., _)])
            if is_constant =>
        {
            Span(a / by, b / by)
        }
        (And, _, &[Span(0.., b), Span(0.., d)]) => Span(0, b.min(d)),
        (Or | Xor, _, &[Span(0.., b), Span(0.., d)]) => {
            Span(0, ((b | d) as u64 + 1).next_power_of_two() as i64 - 1)
        }
        (_, "abs", &[Span(a, b)]) => Span(0, b.max(-a)),
        (_, "smin", &[Span(a, b), Span(c, d)])
        | (_, "umin", &[Span(a @ 0.., b), Span(c @ 0.., d)]) => Span(a.min(c), b.min(d)),
        (_, "smax", &[Span(a, b), Span(c, d)])
        | (_, "umax", &[Span(a @ 0.., b), Span(c @ 0.., d)]) => Span(a.max(c), b.max(d)),
        (Select | ICmp, _, &[one, other]) => hull(one, other),
        _ => return None,
    };
    // Otherwise the instruction may wrap.
    span.fits(bits.min(32), true).then_some(span)
}

impl Span {
    fn fits(self, bits: u32, is_signed: bool) -> bool {
        let end = 1 << (bits - u32::from(is_signed));
        self.0 >= if is_signed { -end } else { 0 } && self.1 < end
    }
}

/// The least width for a web, if that saves more than the conversions at its edges cost.
fn choose<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    spans: &[Option<Span>],
    web: &[InstId],
) -> Option<Narrow<'c>> {
    let insts = || web.iter().map(|&id| &cfg.insts[id]);
    let constants = insts()
        .flat_map(joined)
        .filter_map(|it| it.value.as_i64())
        .map(|it| Span(it, it));
    let all = Vec::from_iter(web.iter().filter_map(|&id| spans[id]).chain(constants));
    let is_signed = all.iter().any(|span| span.0 < 0);
    // No processor multiplies bytes, and a shift must be shorter than its integer.
    let needs_words = |inst: &Inst| match inst.opcode {
        Shl | LShr | AShr => inst.operands[1].value.as_u64() >= Some(8),
        opcode => matches!(opcode, Mul | UDiv | SDiv),
    };
    let widths = [8, 16, 32]
        .into_iter()
        .skip(insts().any(needs_words).into());
    let mut widths = widths.take_while(|&bits| Some(bits) < cfg.insts[web[0]].value.ty().bits());
    let bits = widths.find(|&bits| all.iter().all(|span| span.fits(bits, is_signed)))?;

    let members = HashSet::<Value>::from_iter(insts().map(|inst| inst.value));
    let is_outside = |user: &Value| !members.contains(user) && !user.is(Trunc);
    let operations = insts().filter(|inst| !joined(inst).is_empty());
    let leaving = operations
        .clone()
        .filter(|inst| inst.opcode != ICmp && inst.value.users().iter().any(is_outside));
    (operations.count() > 2 * leaving.count()).then(|| Narrow {
        ty: module.context().int(bits),
        is_signed,
    })
}

fn rewrite<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    web: &[InstId],
    Narrow { ty, is_signed }: Narrow<'c>,
) {
    let convert =
        |b: &Builder<'_, 'c>, value: Value<'c>, to: Type<'c>, is_signed: bool| match is_signed
            && value.ty().bits() < to.bits()
        {
            true => b.cast(SExt, value, to),
            false => b.resize(value, to),
        };
    let (mut narrowed, mut widened) = (HashMap::<InstId, Value>::new(), Vec::new());
    for &id in web {
        let (inst, b) = (
            &cfg.insts[id],
            &Builder::before(module, cfg.insts[id].value),
        );
        let of = |it: &Operand<'c>| {
            it.inst
                .map_or_else(|| b.resize(it.value, ty), |id| narrowed[&id])
        };
        let operands = Vec::from_iter(joined(inst).iter().map(of));
        // Another web may have replaced the operands that are not joined, so those are read afresh.
        let first = inst.value.operand(0);
        let new = match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
            (ZExt | SExt, _) => convert(b, first, ty, inst.opcode == SExt),
            (Select, _) => b.select(first, operands[0], operands[1]),
            (ICmp, _) if is_signed => b.icmp(inst.value.int_predicate(), operands[0], operands[1]),
            (ICmp, _) => b.icmp(
                unsigned(inst.value.int_predicate()),
                operands[0],
                operands[1],
            ),
            (_, "abs") if is_signed => b.intrinsic(
                "llvm.abs",
                &[ty],
                &[operands[0], module.context().int(1).zero()],
            ),
            (_, "abs") => operands[0],
            (Call, name) => b.intrinsic(
                &format!("llvm.{}{}", if is_signed { 's' } else { 'u' }, &name[1..]),
                &[ty],
                &operands,
            ),
            (AShr, _) if !is_signed => b.lshr(operands[0], operands[1]),
            (SDiv, _) if !is_signed => b.binary(UDiv, operands[0], operands[1]),
            (opcode, _) => b.binary(opcode, operands[0], operands[1]),
        };
        narrowed.insert(id, new);
        widened.push(match inst.opcode {
            ICmp => new,
            _ => convert(b, new, inst.value.ty(), is_signed),
        });
    }
    for (&id, wide) in web.iter().zip(widened).rev() {
        let old = cfg.insts[id].value;
        for user in old.users().into_iter().filter(|user| user.is(Trunc)) {
            user.replace(convert(
                &Builder::before(module, user),
                narrowed[&id],
                user.ty(),
                is_signed,
            ));
        }
        old.replace(wide);
        if !wide.is_used() && wide != narrowed[&id] && !wide.is_constant() {
            wide.erase();
        }
    }
}

fn unsigned(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match predicate {
        Slt => Ult,
        Sle => Ule,
        Sgt => Ugt,
        Sge => Uge,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn narrowed(body: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(ptr %x) {{
              %byte = load i8, ptr %x
              %a = zext i8 %byte to i64
              {body}
              ret void
            }}"
        );
        after(&ir, |ir| narrow_integers(ir))
    }

    #[test]
    fn a_web_gets_the_width_and_sign_of_its_widest_value() {
        let body = "%b = mul i64 %a, -3
            %c = add i64 %b, 300
            %d = call i64 @llvm.smax.i64(i64 %c, i64 %a)
            store i64 %d, ptr %x";
        insta::assert_snapshot!(narrowed(body), @r"
        define void @aptus.kernel(ptr %x) {
          %byte = load i8, ptr %x, align 1
          %1 = zext i8 %byte to i16
          %2 = mul i16 %1, -3
          %3 = add i16 %2, 300
          %4 = call i16 @llvm.smax.i16(i16 %3, i16 %1)
          %5 = sext i16 %4 to i64
          store i64 %5, ptr %x, align 8
          ret void
        }
        ");
    }

    #[test]
    fn a_signed_comparison_of_bytes_becomes_an_unsigned_one() {
        let body = "%high = icmp sgt i64 %a, 200
            store i1 %high, ptr %x";
        assert!(narrowed(body).contains("icmp ugt i8 %byte, -56"));
    }

    #[test]
    fn large_values_and_lone_instructions_stay() {
        let large = "%b = mul i64 %a, 1000000000
            %c = add i64 %b, 1
            %d = xor i64 %c, %a
            store i64 %d, ptr %x";
        let lone = "%b = add i64 %a, 1
            store i64 %b, ptr %x";
        for body in [large, lone] {
            assert!(narrowed(body).contains("%b = "), "{body}");
        }
    }
}
