//! The code of one variant for one target: from the cache, or from the back end.

use super::backend::{BackendError, Piece};
use super::cache::Cache;
use super::diagnostic::Diagnostic;
use super::plan::{Pending, Plan};
use super::{Failure, Session};
use crate::llvm::Context;
use aptus_core::record::{KernelRecord, Launch};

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
