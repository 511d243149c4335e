//! Prepares each routine of the math library when a kernel first needs it, and shares it between threads.

use crate::error::Result;
use crate::front::{Archives, prepare_routine};
use crate::pipeline::Observer;
use crate::transform::routines::Routines;
use aptus_llvm::{Context, Module};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

/// Each routine has a lock of its own, so that threads can prepare different ones at once.
type Routine = Arc<OnceLock<Result<Vec<u8>>>>;

pub(super) struct MathLibrary<'a> {
    archives: &'a Archives,
    observer: &'a Observer,
    routines: Mutex<HashMap<String, Routine>>,
}

impl<'a> MathLibrary<'a> {
    pub(super) fn new(archives: &'a Archives, observer: &'a Observer) -> Self {
        Self {
            archives,
            observer,
            routines: Mutex::default(),
        }
    }
}

impl Routines for MathLibrary<'_> {
    fn load<'c>(&self, context: &'c Context, name: &str) -> Result<Module<'c>> {
        let mut routines = self.routines.lock().expect("no holder of the lock panics");
        let routine = Arc::clone(routines.entry(name.to_owned()).or_default());
        drop(routines);
        let bitcode = routine.get_or_init(|| {
            let pipeline = self.observer.pipeline(name, "library");
            prepare_routine(
                &pipeline,
                &Context::new(context.llvm()),
                self.archives,
                name,
            )
        });
        Ok(context.parse(bitcode.as_ref().map_err(Clone::clone)?)?)
    }
}
