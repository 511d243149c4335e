//! Splits compiled code into images, and completes the kernels' records.

use super::code::CodeState;
use super::kernel::KernelInstance;
use super::{Image, Session, gather};
use crate::backend::Piece;
use crate::error::Error;
use crate::options::Split;
use aptus_core::record::{Code, KernelRecord, Outcome, TargetBuild};
use aptus_system::Digest;
use std::collections::BTreeMap;

/// The pieces in an image, by symbol and place. Two variants with the same code have one symbol.
type Members<'a> = BTreeMap<(&'a str, usize), &'a Piece>;

pub(super) fn split(
    session: &Session,
    kernels: Vec<KernelInstance>,
) -> Result<(Vec<KernelRecord>, Vec<Image>), Error> {
    let options = session.options;
    let mut groups = BTreeMap::<_, Members>::new();
    for plan in kernels.iter().flat_map(|kernel| &kernel.plans).flatten() {
        if let CodeState::Done(built) = &plan.state {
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
    let groups = Vec::from_iter(groups.into_iter().map(|(key, members)| (key.0, members)));
    let name = |group: &(usize, _)| format!("an image for `{}`", options.targets[group.0].name);
    let images = gather(options.workers.map(&groups, name, |(target, members)| {
        link(session, *target, members)
    }))?;

    let mut image_of = ImageNames::new();
    for ((_, members), image) in groups.iter().zip(&images) {
        for &(symbol, place) in members.keys() {
            image_of.insert((symbol.to_owned(), place), &image.name);
        }
    }
    let records = kernels
        .into_iter()
        .map(|it| complete(session, it, &image_of));
    Ok((records.collect(), images))
}

/// The name of the image that holds each piece, by symbol and place.
type ImageNames<'a> = BTreeMap<(String, usize), &'a str>;

/// Gives each variant its builds, and leaves it only the panic sites that its code still has.
fn complete(session: &Session, mut kernel: KernelInstance, image_of: &ImageNames) -> KernelRecord {
    for (variant, plans) in kernel.record.variants.iter_mut().zip(kernel.plans) {
        let all_sites = std::mem::take(&mut variant.panic_sites);
        for plan in plans {
            let outcome = match plan.state {
                CodeState::Invalid(unmet) => Outcome::Invalid(unmet),
                CodeState::Done(built) => {
                    let site = |&site: &u32| all_sites[site as usize].clone();
                    variant.panic_sites = built.sites.iter().map(site).collect();
                    let code = |(place, Piece { entry, launch, .. })| Code {
                        image: image_of[&(plan.symbol.clone(), place)].to_owned(),
                        entry,
                        launch,
                    };
                    Outcome::Compiled(built.pieces.into_iter().enumerate().map(code).collect())
                }
                CodeState::Pending(_) => unreachable!("code is compiled before it is split"),
            };
            let target = &session.options.targets[plan.target];
            variant.builds.push(TargetBuild {
                target: target.name.clone(),
                machine: target.machine,
                outcome,
            });
        }
    }
    kernel.record
}

fn link(session: &Session, target: usize, members: &Members) -> Result<Image, Error> {
    let (backend, target) = (&session.backends[target], &session.options.targets[target]);
    let key: Vec<_> = members.keys().collect();
    let (name, files) = match session.cache.get(&key) {
        Some(known) => known,
        None => {
            let pieces: Vec<_> = members.values().copied().collect();
            let target = &target.name;
            let failed =
                |error| Error::Failed(format!("cannot make an image for `{target}`: {error}"));
            let files = backend.link(&pieces).map_err(failed)?;
            let digests = Vec::from_iter(files.iter().flat_map(|file| Digest::of_bytes(file).0));
            let name = Digest::of_bytes(&digests).to_string();
            let blobs = Vec::from_iter(files.iter().map(Vec::as_slice));
            session.cache.put(&key, &name, &blobs)?;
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
