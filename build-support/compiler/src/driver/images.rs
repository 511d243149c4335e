//! Splits compiled code into images, and completes the kernels' records.

use super::kernel::Kernel;
use super::plan::{Plan, Work};
use super::{Image, Session, gather};
use crate::backend::Piece;
use crate::error::Error;
use crate::options::Split;
use aptus_core::accuracy::Accuracy;
use aptus_core::aspect::Aspects;
use aptus_core::record::{Code, KernelRecord, Outcome, TargetBuild, Variant};
use aptus_core::requirements::Extents;
use aptus_system::Digest;
use std::collections::BTreeMap;

/// Code shares an image only if these are equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SplitKey {
    aspects: Aspects,
    accuracy: Vec<Accuracy>,
    work_group_size: Option<Extents>,
    sub_group_size: Option<u32>,
    /// A driver may refuse a whole image for one kernel that needs too much.
    local_memory: u64,
}

impl SplitKey {
    pub(super) fn of(variant: &Variant) -> Self {
        let requirements = &variant.requirements;
        Self {
            aspects: requirements.aspects(),
            accuracy: variant.accuracy.clone(),
            work_group_size: requirements.work_group_size(),
            sub_group_size: requirements.sub_group_size(),
            local_memory: requirements.local_memory(),
        }
    }
}

/// The pieces in an image, by symbol and place. Two variants with the same code have one symbol.
type Members<'a> = BTreeMap<(&'a str, usize), &'a Piece>;

pub(super) fn split(
    session: &Session,
    kernels: Vec<Kernel>,
) -> Result<(Vec<KernelRecord>, Vec<Image>), Error> {
    let options = session.options;
    let mut groups = BTreeMap::<_, Members>::new();
    for plan in kernels.iter().flat_map(|kernel| &kernel.plans).flatten() {
        if let Work::Done(built) = &plan.work {
            let joins = session.backends[plan.target].joins_pieces();
            let kernel = (options.split == Split::PerKernel || !joins).then_some(&plan.symbol);
            for (place, piece) in built.pieces.iter().enumerate() {
                let alone = (!joins).then_some(place);
                groups
                    .entry((plan.target, &plan.split_key, kernel, alone))
                    .or_default()
                    .insert((&plan.symbol, place), piece);
            }
        }
    }
    let groups: Vec<_> = groups
        .into_iter()
        .map(|((target, ..), members)| (target, members))
        .collect();
    let name = |group: &(usize, _)| format!("an image for `{}`", options.targets[group.0].name);
    let images = gather(options.workers.map(&groups, name, |(target, members)| {
        link(session, *target, members)
    }))?;

    let mut image_of = BTreeMap::new();
    for ((_, members), image) in groups.iter().zip(&images) {
        image_of.extend(
            members
                .keys()
                .map(|&(symbol, place)| ((symbol.to_owned(), place), image.name.as_str())),
        );
    }
    let complete = |Kernel {
                        mut record, plans, ..
                    }| {
        for (variant, plans) in record.variants.iter_mut().zip(plans) {
            let all_sites = std::mem::take(&mut variant.panic_sites);
            for Plan {
                target,
                symbol,
                work,
                ..
            } in plans
            {
                let outcome = match work {
                    Work::Invalid(unmet) => Outcome::Invalid(unmet),
                    Work::Done(built) => {
                        variant.panic_sites = built
                            .sites
                            .iter()
                            .map(|&site| all_sites[site as usize].clone())
                            .collect();
                        let code = |(place, Piece { entry, launch, .. })| Code {
                            image: image_of[&(symbol.clone(), place)].to_owned(),
                            entry,
                            launch,
                        };
                        Outcome::Compiled(built.pieces.into_iter().enumerate().map(code).collect())
                    }
                    Work::Pending(_) => unreachable!("code is compiled before it is split"),
                };
                let target = &options.targets[target];
                variant.builds.push(TargetBuild {
                    target: target.name.clone(),
                    machine: target.machine,
                    outcome,
                });
            }
        }
        record
    };
    Ok((kernels.into_iter().map(complete).collect(), images))
}

fn link(session: &Session, target: usize, members: &Members) -> Result<Image, Error> {
    let (backend, target) = (&session.backends[target], &session.options.targets[target]);
    let key: Vec<_> = members.keys().collect();
    let (name, files) = match session.cache.get(&key) {
        Some(known) => known,
        None => {
            let pieces: Vec<_> = members.values().copied().collect();
            let failed = |error| {
                Error::Failed(format!(
                    "cannot make an image for `{}`: {error}",
                    target.name
                ))
            };
            let files = backend.link(&pieces).map_err(failed)?;
            let digests: Vec<_> = files
                .iter()
                .flat_map(|file| Digest::of_bytes(file).0)
                .collect();
            let name = Digest::of_bytes(&digests).to_string();
            session.cache.put(
                &key,
                &name,
                &files.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            )?;
            (name, files)
        }
    };
    Ok(Image {
        name,
        target: target.name.clone(),
        machine: target.machine,
        files,
    })
}
