//! The questions of `if_device_has!` and `if_architecture_is!`, and the ways to answer them.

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
        let distinct: BTreeSet<_> = questions(module).map(|(_, condition)| condition).collect();
        Self(distinct.into_iter().collect())
    }

    pub(crate) fn answers(&self, aspects: Aspects, architecture: Architecture) -> Vec<bool> {
        self.0
            .iter()
            .map(|condition| condition.holds(aspects, architecture))
            .collect()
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
                devices.extend(
                    devices
                        .clone()
                        .into_iter()
                        .map(|device| device.union(asked)),
                );
            }
            if devices.len() > VARIANT_LIMIT {
                return None;
            }
        }
        let answers: BTreeSet<_> = (devices.into_iter())
            .flat_map(|device| {
                architectures
                    .iter()
                    .map(move |&architecture| self.answers(device, architecture))
            })
            .collect();
        (answers.len() <= VARIANT_LIMIT).then_some(answers)
    }

    /// An architecture from each stretch that the conditions tell apart.
    pub(crate) fn telling_architectures(&self) -> Vec<Architecture> {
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
        for (call, condition) in questions(module).collect::<Vec<_>>() {
            let answer = self
                .0
                .binary_search(&condition)
                .is_ok_and(|index| answers[index]);
            call.replace(call.ty().constant(answer));
        }
        flatten::fold(module)
    }
}

fn questions<'c>(module: &Module<'c>) -> impl Iterator<Item = (Value<'c>, Condition)> {
    let calls = |name| module.calls_to(name).into_iter();
    let architecture =
        |call: Value, index| Architecture::from_ordinal(call.operand(index).as_u64()?);
    let aspects = calls(DEVICE_HAS).filter_map(|call| {
        Some((
            call,
            Condition::Has(Aspects::from_bits(call.operand(0).as_u64()?)),
        ))
    });
    let architectures = calls(ARCHITECTURE_IN).filter_map(move |call| {
        Some((
            call,
            Condition::ArchitectureIn(architecture(call, 0)?, architecture(call, 1)?),
        ))
    });
    aspects.chain(architectures)
}
