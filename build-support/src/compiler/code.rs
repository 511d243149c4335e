//! The code of one variant for one target: from the cache, or from the back end.

use super::backend::{BackendError, Piece, PortableKernel};
use super::cache::Cache;
use super::diagnostic::Diagnostic;
use super::images::SplitKey;
use super::{Failure, Session};
use crate::llvm::Context;
use aptus_core::fitness::Missing;
use aptus_core::record::{KernelRecord, Launch};
use aptus_core::requirements::Needed;
use std::sync::Arc;

/// What one target gets of a variant.
pub(super) struct Plan {
    /// The index in [`Options::targets`](super::Options::targets).
    pub(super) target: usize,
    /// Whether a device of the target picks this variant without being restricted.
    pub(super) is_unrestricted: bool,
    /// Holds a digest of all that the code depends on.
    pub(super) symbol: String,
    pub(super) split_key: SplitKey,
    pub(super) work: Work,
}

pub(super) enum Work {
    Invalid(Vec<Needed<Missing>>),
    Pending(Arc<Pending>),
    Done(Built),
}

/// What the targets of one variant share.
pub(super) struct Pending {
    pub(super) kernel: PortableKernel,
    /// As in [`Built::sites`].
    pub(super) sites: Vec<u32>,
}

pub(super) struct Built {
    /// For each panic site of the code, its number before optimisation.
    pub(super) sites: Vec<u32>,
    pub(super) pieces: Vec<Piece>,
}

impl Built {
    pub(super) fn load(cache: &Cache, symbol: &str) -> Option<Self> {
        let ((sites, entries), blobs) = cache.get::<(_, Vec<(String, Launch)>)>(&symbol)?;
        let pieces = (entries.into_iter().zip(blobs)).map(|((entry, launch), bytes)| Piece {
            entry,
            launch,
            bytes,
        });
        Some(Self {
            sites,
            pieces: pieces.collect(),
        })
    }

    fn store(&self, cache: &Cache, symbol: &str) -> Result<(), Failure> {
        let entries: Vec<_> = self
            .pieces
            .iter()
            .map(|piece| (&piece.entry, &piece.launch))
            .collect();
        let blobs: Vec<_> = self.pieces.iter().map(|piece| &piece.bytes[..]).collect();
        cache.put(&symbol, &(&self.sites, entries), &blobs)
    }
}

pub(super) fn compile(
    session: &Session,
    record: &KernelRecord,
    Pending { kernel, sites }: &Pending,
    plan: &Plan,
) -> Result<Built, Failure> {
    let context = Context::new(session.options.llvm);
    let (path, target) = (&record.path, &session.options.targets[plan.target].name);
    let pieces =
        (session.backends[plan.target].compile(&context, kernel, &plan.symbol, &session.library))
            .map_err(|error| match error {
            BackendError::Unsupported(what) => {
                let title = format!("on target `{target}`, kernel `{path}` {what}");
                Failure::Diagnostics(vec![Diagnostic::error(title, record.location.clone())])
            }
            error => Failure::Failed(format!(
                "cannot compile kernel `{path}` for `{target}`: {error}"
            )),
        })?;
    let built = Built {
        sites: sites.clone(),
        pieces,
    };
    built.store(&session.cache, &plan.symbol)?;
    Ok(built)
}
