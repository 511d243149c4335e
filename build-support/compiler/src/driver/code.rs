//! The code of one variant for one target: from the cache, or from the back end.

use super::Session;
use super::cache::Cache;
use crate::backend::{Job, Piece};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::ir::PortableKernel;
use aptus_core::fitness::Missing;
use aptus_core::record::{KernelRecord, Launch};
use aptus_core::requirements::{Location, Needed};
use aptus_core::stored;
use aptus_llvm::Context;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) enum CodeState {
    /// The target lacks these things that the variant needs.
    Invalid(Vec<Needed<Missing>>),
    /// The back end has yet to run.
    Pending(Arc<OptimisedVariant>),
    Done(Built),
}

/// The input of the back ends, which all targets of a variant share.
pub(super) struct OptimisedVariant {
    pub(super) kernel: PortableKernel,
    /// As in [`Built::sites`].
    pub(super) sites: Vec<u32>,
    pub(super) folders: DumpFolders,
}

/// Where the IR of a variant is dumped: in `kernel/STAGE/variant`.
#[derive(Clone)]
pub(super) struct DumpFolders {
    kernel: String,
    /// Empty for a kernel without conditions.
    pub(super) variant: String,
}

impl DumpFolders {
    pub(super) fn new(kernel: &str, variant: Option<usize>) -> Self {
        Self {
            kernel: kernel.to_owned(),
            variant: variant.map_or(String::new(), |number| format!("variant-{number}")),
        }
    }
}

pub(super) struct Built {
    /// For each panic site of the code, its number before optimisation.
    pub(super) sites: Vec<u32>,
    pub(super) pieces: Vec<Piece>,
}

/// What the cache holds under a symbol. The bytes of the pieces are its blobs.
enum Cached {
    /// The sites, and the entry and the launch of each piece.
    Built(Vec<u32>, Vec<(String, Launch)>),
    Invalid(Missing),
}

stored!(
    enum Cached {
        Built(a, b),
        Invalid(a),
    }
);

/// What an earlier build made of the code `symbol`, whose kernel is now defined `at` that place.
pub(super) fn load(cache: &Cache, symbol: &str, at: &Location) -> Option<CodeState> {
    let (cached, blobs) = cache.get(&symbol)?;
    Some(to_state(cached, blobs, at))
}

fn to_state(cached: Cached, blobs: Vec<Vec<u8>>, at: &Location) -> CodeState {
    match cached {
        Cached::Built(sites, entries) => {
            let pieces = (entries.into_iter().zip(blobs)).map(|((entry, launch), bytes)| Piece {
                entry,
                launch,
                bytes,
            });
            CodeState::Done(Built {
                sites,
                pieces: pieces.collect(),
            })
        }
        Cached::Invalid(value) => CodeState::Invalid(vec![Needed {
            value,
            at: at.clone(),
        }]),
    }
}

/// Deals `jobs` into rounds, so that no two of a round have the same symbol.
///
/// Variants that come to the same code share a symbol. It names the files of outside tools and the entry in the
/// cache, so two threads must not work on it at once. A later round finds the code in the cache.
pub(super) fn rounds<T>(jobs: Vec<T>, symbol: impl Fn(&T) -> &str) -> Vec<Vec<T>> {
    let (mut rounds, mut counts) = (Vec::new(), HashMap::new());
    for job in jobs {
        let count = counts.entry(symbol(&job).to_owned()).or_insert(0);
        if *count == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[*count].push(job);
        *count += 1;
    }
    rounds
}

pub(super) fn compile(
    session: &Session,
    record: &KernelRecord,
    variant: &OptimisedVariant,
    target: usize,
    symbol: &str,
) -> Result<CodeState, Error> {
    let (kernel, folders) = (&variant.kernel, &variant.folders);
    let backend = &session.backends[target];
    let context = Context::new(session.options.llvm);
    let (path, target) = (&record.path, &session.options.targets[target].name);
    let pipeline = session.observer.pipeline(&folders.kernel, target);
    let job = Job {
        kernel,
        symbol,
        routines: &session.library,
        pipeline: &pipeline.branch(&folders.variant),
    };
    let (cached, blobs) = match backend.compile(context.parse(&kernel.bitcode)?, &job) {
        Ok(pieces) => {
            let parts = |piece: Piece| ((piece.entry, piece.launch), piece.bytes);
            let (entries, blobs) = pieces.into_iter().map(parts).unzip();
            let sites = variant.sites.clone();
            (Cached::Built(sites, entries), blobs)
        }
        Err(Error::Lacks(missing)) => (Cached::Invalid(missing), Vec::new()),
        Err(Error::Unsupported(what)) => {
            let title = format!("on target `{target}`, kernel `{path}` {what}");
            let error = Diagnostic::error(title, record.location.clone());
            return Err(Error::Diagnostics(vec![error]));
        }
        Err(error) => {
            return Err(Error::Failed(format!(
                "cannot compile kernel `{path}` for `{target}`: {error}"
            )));
        }
    };
    let slices: Vec<_> = blobs.iter().map(Vec::as_slice).collect();
    session.cache.put(&symbol, &cached, &slices)?;
    Ok(to_state(cached, blobs, &record.location))
}

#[cfg(test)]
mod tests {
    #[test]
    fn jobs_with_one_symbol_never_run_side_by_side() {
        let rounds = super::rounds(vec!["a1", "b1", "a2", "a3", "c1", "b2"], |job| &job[..1]);
        assert_eq!(rounds, [&["a1", "b1", "c1"][..], &["a2", "b2"], &["a3"]]);
    }
}
