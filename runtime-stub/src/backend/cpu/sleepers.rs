//! Threads that wait for a condition: first by spinning, and then asleep.

use crate::sync::lock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// How long a thread spins before it sleeps. It bridges the gap between launches in a loop.
pub(super) const SPIN: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Sleepers {
    asleep: AtomicUsize,
    lock: Mutex<()>,
    signal: Condvar,
}

impl Sleepers {
    /// `ready` must read with `SeqCst`, and whoever makes it true must then call [`wake`](Self::wake).
    pub(super) fn wait_until(&self, ready: impl Fn() -> bool) {
        let mut spinning_since = None;
        loop {
            for _ in 0..256 {
                if ready() {
                    return;
                }
                hint::spin_loop();
            }
            if spinning_since.get_or_insert_with(Instant::now).elapsed() > SPIN {
                break;
            }
            // The thread that we wait for may need this core.
            thread::yield_now();
        }
        let mut guard = lock(&self.lock);
        loop {
            self.asleep.fetch_add(1, SeqCst);
            if ready() {
                return;
            }
            guard = self
                .signal
                .wait(guard)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Only the first call after a thread fell asleep costs a system call.
    pub(super) fn wake(&self) {
        if self.asleep.load(SeqCst) > 0 {
            let guard = lock(&self.lock);
            self.asleep.store(0, SeqCst);
            drop(guard);
            self.signal.notify_all();
        }
    }
}
