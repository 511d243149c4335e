//! Finds the conditions of `if_device_has!` and `if_architecture_is!`, and answers them.
//!
//! Each way in which some device could answer a kernel's conditions is a *variant*, which is compiled by itself and has
//! its own requirements. Answering replaces each query with a constant, and removes the code that this rules out.
//!
//! It needs flattened code, in which the arguments of the queries are constants.
//!
//! ```text
//! %has = call i1 @aptus.device_has(i64 FP64)
//! br i1 %has, label %double, label %single      =>      the code of %single, if the answer is "no"
//! ```

use crate::front::flatten;
use aptus_core::aspect::Aspects;
use aptus_core::condition::{Architecture, Condition};
use aptus_core::symbols::{ARCHITECTURE_IN, DEVICE_HAS};
use aptus_llvm::{LlvmError, Module, Value};
use std::collections::BTreeSet;

/// The most ways in which one kernel's conditions can be answered.
pub(crate) const VARIANT_LIMIT: usize = 256;

/// The distinct conditions of a kernel, sorted.
pub(crate) struct Conditions(pub(crate) Vec<Condition>);

impl Conditions {
    pub(crate) fn of(module: &Module) -> Self {
        let distinct: BTreeSet<_> = queries(module).map(|(_, condition)| condition).collect();
        Self(distinct.into_iter().collect())
    }

    pub(crate) fn answers(&self, aspects: Aspects, architecture: Architecture) -> Vec<bool> {
        Vec::from_iter(self.0.iter().map(|it| it.holds(aspects, architecture)))
    }

    /// The answers of the devices that have one of `architectures` and any of `aspects`, since a
    /// device can be restricted. `None` if there are more than [`VARIANT_LIMIT`].
    pub(crate) fn possible_answers(
        &self,
        aspects: Aspects,
        architectures: &[Architecture],
    ) -> Option<BTreeSet<Vec<bool>>> {
        let mut devices = BTreeSet::from([Aspects::NONE]);
        for &condition in &self.0 {
            if let Condition::Has(asked) = condition
                && aspects.contains_all(asked)
            {
                let with_asked = Vec::from_iter(devices.iter().map(|device| device.union(asked)));
                devices.extend(with_asked);
            }
            if devices.len() > VARIANT_LIMIT {
                return None;
            }
        }
        let mut answers = BTreeSet::new();
        for device in devices {
            answers.extend(architectures.iter().map(|&it| self.answers(device, it)));
        }
        (answers.len() <= VARIANT_LIMIT).then_some(answers)
    }

    /// One architecture from each range within which the conditions have equal answers.
    pub(crate) fn representative_architectures(&self) -> Vec<Architecture> {
        let bounds = self.0.iter().flat_map(|condition| match condition {
            Condition::ArchitectureIn(first, last) => vec![first.ordinal(), last.ordinal() + 1],
            Condition::Has(_) => Vec::new(),
        });
        bounds
            .chain([0])
            .filter_map(Architecture::from_ordinal)
            .collect()
    }

    /// The aspects that a device has if it gives `answers`.
    pub(crate) fn granted(&self, answers: &[bool]) -> Aspects {
        let granted = self.0.iter().zip(answers).map(|pair| match pair {
            (&Condition::Has(aspects), true) => aspects,
            _ => Aspects::NONE,
        });
        granted.fold(Aspects::NONE, Aspects::union)
    }

    /// Leaves only the code that runs with `answers`.
    pub(crate) fn answer(&self, module: &mut Module, answers: &[bool]) -> Result<(), LlvmError> {
        if self.0.is_empty() {
            return Ok(());
        }
        for (call, condition) in queries(module).collect::<Vec<_>>() {
            let answer = self.0.binary_search(&condition).is_ok_and(|at| answers[at]);
            call.replace(call.ty().constant(answer));
        }
        flatten::fold_branches(module)
    }
}

fn queries<'c>(module: &Module<'c>) -> impl Iterator<Item = (Value<'c>, Condition)> {
    let calls = |name| module.calls_to(name).into_iter();
    let architecture =
        |call: Value, index| Architecture::from_ordinal(call.operand(index).as_u64()?);
    let aspects = calls(DEVICE_HAS).filter_map(|call| {
        let asked = Aspects::from_bits(call.operand(0).as_u64()?);
        Some((call, Condition::Has(asked)))
    });
    let architectures = calls(ARCHITECTURE_IN).filter_map(move |call| {
        let (first, last) = (architecture(call, 0)?, architecture(call, 1)?);
        Some((call, Condition::ArchitectureIn(first, last)))
    });
    aspects.chain(architectures)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    use aptus_core::aspect::Aspect::{Fp16, Fp64};

    #[test]
    fn an_answer_leaves_one_arm() {
        let fp64 = Aspects::of(&[Fp64]);
        let ir = format!(
            "define void @aptus.kernel(ptr %p) {{
              %has = call i1 @aptus.device_has(i64 {})
              br i1 %has, label %double, label %single
            double:
              store i64 1, ptr %p
              ret void
            single:
              store i32 1, ptr %p
              ret void
            }}",
            fp64.to_bits()
        );
        let answer_no = |ir: &mut Module| {
            let conditions = Conditions::of(ir);
            assert_eq!(conditions.0, [Condition::Has(fp64)]);
            conditions.answer(ir, &[false]).unwrap();
        };
        insta::assert_snapshot!(after(&ir, answer_no), @r"
        define void @aptus.kernel(ptr %p) {
        single:
          store i32 1, ptr %p, align 4
          ret void
        }
        ");
    }

    #[test]
    fn answers_that_no_device_can_give_make_no_variant() {
        let (one, both) = (Aspects::of(&[Fp64]), Aspects::of(&[Fp16, Fp64]));
        let conditions = Conditions(vec![Condition::Has(one), Condition::Has(both)]);
        let architectures = conditions.representative_architectures();
        let answers = |aspects| {
            Vec::from_iter(
                conditions
                    .possible_answers(aspects, &architectures)
                    .unwrap(),
            )
        };
        assert_eq!(
            answers(Aspects::ALL),
            [[false, false], [true, false], [true, true]]
        );
        assert_eq!(answers(one), [[false, false], [true, false]]);
        assert_eq!(conditions.granted(&[true, false]), one);
    }
}
