//! Runs independent jobs on the threads that Cargo's jobserver grants.

use super::Options;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};

/// LLVM recurses over chains of calls and of instructions. Only the pages that are touched cost memory.
const STACK: usize = 256 << 20;

/// The result of `work` for each item, in order. If LLVM gives up, its message has the item's `name`.
pub(super) fn map<T: Sync, R: Send + Sync>(
    options: &Options,
    items: &[T],
    name: impl Fn(&T) -> String + Sync,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let run = |index: usize| {
        let item = &items[index];
        let result = thread::scope(|scope| {
            let thread = thread::Builder::new()
                .name(name(item).replace('\0', ""))
                .stack_size(STACK);
            thread
                .spawn_scoped(scope, || work(item))
                .expect("the system has a thread to spare")
                .join()
        });
        results[index]
            .get_or_init(|| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    };
    let pool = Pool {
        options,
        count: items.len(),
        next: AtomicUsize::new(0),
        workers: AtomicUsize::new(1),
        run: &run,
    };
    thread::scope(|scope| pool.work(scope));
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}

struct Pool<'a> {
    options: &'a Options,
    count: usize,
    next: AtomicUsize,
    workers: AtomicUsize,
    run: &'a (dyn Fn(usize) + Sync),
}

impl Pool<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            if index >= self.count {
                return;
            }
            if index + 1 < self.count {
                self.recruit(scope);
            }
            (self.run)(index);
        }
    }

    /// Starts another worker if one is allowed just now. Waiting for a token could outlast the work.
    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let is_wanted = self.workers.fetch_add(1, Relaxed) < self.options.jobs;
        let jobserver = self.options.jobserver.as_ref().filter(|_| is_wanted);
        let token = jobserver.and_then(|jobserver| jobserver.try_acquire().ok());
        if is_wanted && !matches!(token, Some(None)) {
            scope.spawn(move || {
                self.work(scope);
                drop(token);
            });
        } else {
            self.workers.fetch_sub(1, Relaxed);
        }
    }
}
