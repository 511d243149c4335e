//! An address or a 64-bit integer as a constant plus a sum of multiples of other values.
//!
//! This shows that `x[3 * i + 1]` lies beside `x[3 * i]`, and that a loop changes only the last term of `x[row * n + k]`.
//! The arithmetic wraps, as that of the instructions does, so the sum is exact.

use crate::analysis::cfg::{Cfg, Operand};
use crate::ir::gep::{gep_steps, strip_constant_offsets};
use aptus_llvm::{Module, Opcode, TypeKind, Value};

/// The instructions that one sum looks through, which keeps the time for a kernel linear in its length.
const MOST_STEPS: u32 = 24;

#[derive(Clone, Default)]
pub(super) struct Affine<'c> {
    /// Each value and its factor, in the order of their definitions. An address has one pointer among them.
    pub(super) terms: Vec<(Operand<'c>, i64)>,
    pub(super) constant: i64,
}

impl<'c> Affine<'c> {
    pub(super) fn of(module: &Module<'c>, cfg: &Cfg<'c>, operand: Operand<'c>) -> Self {
        let (mut sum, mut steps) = (Self::default(), 0);
        let mut work = vec![(operand, 1i64)];
        while let Some((operand, factor)) = work.pop() {
            let summands = (steps < MOST_STEPS).then(|| summands(module, cfg, operand));
            match summands.flatten() {
                None => sum.add(module, operand, factor),
                Some(summands) => {
                    steps += 1;
                    let scaled = |(summand, by): (_, i64)| (summand, by.wrapping_mul(factor));
                    work.extend(summands.into_iter().map(scaled));
                }
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum.terms.sort_by_key(|term| term.0.inst);
        sum
    }

    fn add(&mut self, module: &Module<'c>, mut operand: Operand<'c>, factor: i64) {
        if let Some(constant) = operand.value.as_i64() {
            return self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
        }
        if operand.value.is_constant() {
            let (global, offset) = strip_constant_offsets(module, operand.value);
            (operand.value, self.constant) = (global, self.constant.wrapping_add(offset as i64));
        }
        match self.terms.iter_mut().find(|it| it.0.value == operand.value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((operand, factor)),
        }
    }

    /// What two sums have in common if they are a constant distance apart.
    pub(super) fn root(&self) -> Vec<(Value<'c>, i64)> {
        Vec::from_iter(self.terms.iter().map(|term| (term.0.value, term.1)))
    }

    /// The terms for which `is_first` holds, with the constant, and the others.
    pub(super) fn partition(&self, is_first: impl Fn(Operand<'c>) -> bool) -> (Self, Self) {
        let (first, others) = self.terms.iter().partition(|term| is_first(term.0));
        let sum = |terms, constant| Self { terms, constant };
        (sum(first, self.constant), sum(others, 0))
    }
}

/// The operands and their factors, if `operand` is the sum of those.
fn summands<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    operand: Operand<'c>,
) -> Option<Vec<(Operand<'c>, i64)>> {
    let inst = &cfg.insts[operand.inst?];
    let is_long = |value: Value| value.ty().kind() == TypeKind::Int(64);
    Some(match (inst.opcode, &inst.operands[..]) {
        (Opcode::Gep, [pointer, indices @ ..]) => {
            let mut summands = vec![(*pointer, 1)];
            for ((value, size), index) in gep_steps(module, inst.value).into_iter().zip(indices) {
                // A shorter index is extended, which does not distribute over a sum.
                (is_long(value) || value.as_i64().is_some()).then_some(())?;
                summands.push((Operand { value, ..*index }, size as i64));
            }
            summands
        }
        _ if !is_long(inst.value) => return None,
        (Opcode::Add, &[left, right]) => vec![(left, 1), (right, 1)],
        (Opcode::Or, &[left, right]) if inst.value.is_disjoint_or() => vec![(left, 1), (right, 1)],
        (Opcode::Sub, &[left, right]) => vec![(left, 1), (right, -1)],
        (Opcode::Xor, &[left, right]) if right.value.as_i64() == Some(-1) => {
            vec![(left, -1), (right, 1)]
        }
        (Opcode::Mul, &[left, right]) => vec![(left, right.value.as_i64()?)],
        (Opcode::Shl, &[left, right]) => {
            let shift = u32::try_from(right.value.as_u64()?).ok()?;
            vec![(left, 1i64.checked_shl(shift)?)]
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_module;

    /// The sum for `%at`, the last instruction.
    fn sum(body: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(ptr %x, i64 %i, i32 %short) {{ {body}\n ret void }}"
        );
        with_module(&ir, |module| {
            let cfg = Cfg::of_kernel(module);
            let inst = Some(cfg.insts.len() - 1);
            let value = cfg.insts[cfg.insts.len() - 1].value;
            let sum = Affine::of(module, &cfg, Operand { value, inst });
            let terms = sum
                .terms
                .iter()
                .map(|it| format!("{} {} + ", it.1, it.0.value.name()));
            String::from_iter(terms) + &sum.constant.to_string()
        })
    }

    #[test]
    fn sums_and_constant_factors_are_multiplied_out() {
        let body = "%twice = shl i64 %i, 1
            %thrice = add i64 %twice, %i
            %index = sub i64 %thrice, 2
            %at = getelementptr { i32, i32 }, ptr %x, i64 %index, i32 1";
        assert_eq!(sum(body), "24 i + 1 x + -12");
    }

    #[test]
    fn a_short_index_may_wrap_so_it_is_not_looked_through() {
        let body = "%next = add i32 %short, 1
            %at = getelementptr i32, ptr %x, i32 %next";
        assert_eq!(sum(body), "1 at + 0");
    }
}
