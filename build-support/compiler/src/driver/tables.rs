//! The tables of a crate's kernels, each of which is held once in memory and once in the cache.

use super::cache::Cache;
use crate::error::Error;
use crate::ir::table::Table;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub(super) struct Tables(Mutex<HashMap<String, Arc<Table>>>);

impl Tables {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Table>>> {
        self.0.lock().expect("no holder of the lock panics")
    }

    pub(super) fn add(&self, cache: &Cache, tables: Vec<Table>) -> Result<(), Error> {
        // The lock keeps two threads from writing one entry.
        let mut known = self.lock();
        for table in tables {
            if !known.contains_key(&table.name) {
                cache.put(&table.name, &table.align, &[&table.bytes])?;
                known.insert(table.name.clone(), Arc::new(table));
            }
        }
        Ok(())
    }

    /// The tables with these names, if this build has added them or an earlier one has left them in the cache.
    pub(super) fn get(&self, cache: &Cache, names: &[String]) -> Option<Vec<Arc<Table>>> {
        let mut known = self.lock();
        let get = |name: &String| {
            if !known.contains_key(name) {
                let (align, mut blobs) = cache.get(name)?;
                let (name, bytes) = (name.clone(), blobs.pop()?);
                known.insert(name.clone(), Arc::new(Table { name, align, bytes }));
            }
            known.get(name).cloned()
        };
        names.iter().map(get).collect()
    }
}
