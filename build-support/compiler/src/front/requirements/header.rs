//! What an entry point and its kernel's attributes say about the kernel.

use super::scopes::{Mark, Scopes};
use crate::diagnostic::{Diagnostic, Tracer};
use crate::error::Error;
use crate::front::flatten::constant_text;
use aptus_core::abi::{Param, ParamKind, place_local_memory};
use aptus_core::marker::Marker;
use aptus_core::requirements::{Extents, Location, Needed};
use aptus_core::symbols::{DESCRIBE, MARK};
use aptus_llvm::{Function, Module};

/// The calls that a macro put in the function that it made for a kernel or a type.
pub(crate) struct Description<'c> {
    pub(crate) path: String,
    pub(crate) location: Location,
    pub(crate) marks: Vec<Mark<'c>>,
}

impl<'c> Description<'c> {
    pub(crate) fn read(
        module: &Module<'c>,
        function: Function<'c>,
        tracer: &Tracer<'c>,
    ) -> Result<Self, Error> {
        let calls_to = |name| {
            let callee = module.function(name);
            let calls = function.entry_block().instructions().into_iter();
            calls.filter(move |call| callee.is_some() && call.callee() == callee)
        };
        let read = || {
            let call = calls_to(DESCRIBE).next()?;
            Some(Self {
                path: constant_text(call.operand(0), call.operand(1).as_u64()?)?,
                location: tracer.user_location(call),
                marks: calls_to(MARK).filter_map(Mark::read).collect(),
            })
        };
        read().ok_or_else(|| {
            Error::Failed(format!(
                "`{}` was not made by this version of aptus",
                function.name()
            ))
        })
    }
}

/// The signature of a kernel instance.
pub(crate) struct Header {
    pub(crate) path: String,
    pub(crate) location: Location,
    pub(crate) rank: u8,
    pub(crate) params: Vec<Param>,
    pub(crate) local_memory: Option<Needed<u64>>,
}

impl Header {
    pub(crate) fn read<'c>(module: &Module<'c>, entry: Function<'c>) -> Result<Self, Error> {
        let tracer = Tracer::new(module);
        let Description {
            path,
            location,
            marks,
        } = Description::read(module, entry, &tracer)?;
        let (mut rank, mut params, mut first_local) = (1, Vec::new(), None);
        for mark in marks {
            match mark.marker {
                Marker::Rank(value) => rank = value,
                Marker::Param(param) => {
                    if param.kind == ParamKind::Local && first_local.is_none() {
                        first_local = Some(tracer.user_location(mark.call));
                    }
                    params.push(param);
                }
                _ => {}
            }
        }
        if entry.params().len() != 2 * params.len() {
            return Err(Error::Failed(format!(
                "the entry point of `{path}` does not describe its parameters"
            )));
        }
        let local_memory = first_local.map(|at| Needed {
            value: place_local_memory(&params, |_| 0, |_, _| {}),
            at,
        });
        Ok(Self {
            path,
            location,
            rank,
            params,
            local_memory,
        })
    }
}

/// The sizes that a kernel's attributes ask for.
#[derive(Default)]
pub(crate) struct Sizes {
    pub(crate) work_group: Option<Needed<Extents>>,
    pub(crate) work_group_hint: Option<Extents>,
    pub(crate) sub_group: Option<Needed<u32>>,
}

impl Sizes {
    /// Also checks the attributes of every function for conflicts.
    pub(crate) fn read(
        header: &Header,
        scopes: &Scopes,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut sizes = Self::default();
        for &mark in &scopes.marks {
            let Some(name) = attribute_name(mark.marker) else {
                continue;
            };
            let at = || scopes.tracer.user_location(mark.call);
            let mut earlier = scopes
                .siblings(mark)
                .iter()
                .take_while(|other| other.call != mark.call);
            if let Some(other) = earlier.find(|other| conflict(other.marker, mark.marker)) {
                let error = Diagnostic::error(
                    format!("`#[{name}]` is repeated with other arguments"),
                    at(),
                );
                diagnostics
                    .push(error.note("the other is here", scopes.tracer.user_location(other.call)));
            }
            let is_size = matches!(
                mark.marker,
                Marker::WorkGroupSize(_) | Marker::WorkGroupSizeHint(_) | Marker::SubGroupSize(_)
            );
            if is_size && !scopes.is_on_kernel(mark) {
                let mut equal = scopes.marks.iter().filter(|own| own.marker == mark.marker);
                if !equal.any(|&own| scopes.is_on_kernel(own)) {
                    let title = format!(
                        "`#[{name}]` has no effect on a function that is called from a kernel"
                    );
                    diagnostics.push(
                        Diagnostic::warning(title, at())
                            .help(format!("put it on kernel `{}`", header.path)),
                    );
                }
                continue;
            }
            let mut extents = |padded: [u64; 3]| {
                let extents = Extents::new(
                    &padded[..padded.iter().take_while(|&&extent| extent != 0).count()],
                )?;
                if extents.rank() != usize::from(header.rank) {
                    let title = format!(
                        "`#[{name}]` has rank {}, but the `Item` of kernel `{}` has rank {}",
                        extents.rank(),
                        header.path,
                        header.rank
                    );
                    diagnostics.push(
                        Diagnostic::error(title, at())
                            .help("give one extent for each dimension of the `Item`"),
                    );
                }
                Some(extents)
            };
            match mark.marker {
                Marker::WorkGroupSize(size) => {
                    sizes.work_group = extents(size).map(|value| Needed { value, at: at() })
                }
                Marker::WorkGroupSizeHint(size) => sizes.work_group_hint = extents(size),
                Marker::SubGroupSize(value) => sizes.sub_group = Some(Needed { value, at: at() }),
                _ => {}
            }
        }
        sizes
    }
}

/// The attribute of a marker, if a function can have only one value for it.
fn attribute_name(marker: Marker) -> Option<&'static str> {
    match marker {
        Marker::DeviceHas(_) => Some("device_has"),
        Marker::WorkGroupSize(_) => Some("reqd_work_group_size"),
        Marker::WorkGroupSizeHint(_) => Some("work_group_size_hint"),
        Marker::SubGroupSize(_) => Some("reqd_sub_group_size"),
        Marker::Accuracy(..) => Some("fp_accuracy"),
        Marker::UsesAspects(_) | Marker::Relax(_) | Marker::Rank(_) | Marker::Param(_) => None,
    }
}

fn conflict(first: Marker, second: Marker) -> bool {
    match (first, second) {
        (Marker::Accuracy(_, first), Marker::Accuracy(_, second)) if first != second => false,
        _ => first != second && attribute_name(first) == attribute_name(second),
    }
}
