//! Ranges of device memory, and the order of their uses across queues.

use crate::backend::{Memory, Place};
use crate::device::Device;
use crate::error::Result;
use crate::fork::{self, Guarded};
use crate::queue::Queue;
use crate::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Some bytes of an allocation.
#[derive(Clone)]
pub struct Region {
    allocation: Arc<Allocation>,
    offset: usize,
    bytes: usize,
}

struct Allocation {
    // Declared before `home`, so that it is dropped first.
    memory: Guarded<dyn Memory>,
    address: u64,
    bytes: usize,
    home: Queue,
    /// Whether another queue has ever used it. Until then the home queue's own order is enough.
    travelled: AtomicBool,
    users: Mutex<Vec<User>>,
}

/// A queue that may still have work on an allocation.
struct User {
    queue: Queue,
    wrote: bool,
    /// Whether it follows every write so far, so that it can read without waiting.
    up_to_date: bool,
}

/// Bounds the queues that one long-lived buffer keeps alive.
const MAX_USERS: usize = 32;

impl Region {
    pub(crate) fn whole(memory: Box<dyn Memory>, home: &Queue, bytes: usize) -> Self {
        let allocation = Arc::new(Allocation {
            address: memory.address(),
            memory: Guarded::new(home.device().backend(), memory),
            bytes,
            home: home.clone(),
            travelled: AtomicBool::new(false),
            users: Mutex::default(),
        });
        Self {
            allocation,
            offset: 0,
            bytes,
        }
    }

    pub(super) fn part(&self, offset: usize, bytes: usize) -> Self {
        Self {
            allocation: self.allocation.clone(),
            offset: self.offset + offset,
            bytes,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn home(&self) -> &Queue {
        &self.allocation.home
    }

    #[inline]
    pub(crate) fn device(&self) -> &Device {
        self.home().device()
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.allocation.address + self.offset as u64
    }

    #[inline]
    pub(crate) fn place(&self) -> Place<'_> {
        Place {
            memory: &*self.allocation.memory,
            offset: self.offset,
        }
    }

    /// Makes `queue` follow the work of other queues that conflicts with `access`.
    #[inline]
    pub(crate) fn before(&self, queue: &Queue, access: Access) -> Result<()> {
        match self.allocation.is_alone(queue) {
            true => Ok(()),
            false => self.allocation.follow_users(queue, access),
        }
    }

    /// Records work that `queue` has now been given.
    #[inline]
    pub(crate) fn after(&self, queue: &Queue, access: Access) {
        if !self.allocation.is_alone(queue) {
            self.allocation
                .add_user(queue, access, self.bytes == self.allocation.bytes);
        }
    }

    /// Waits for the other queues that wrote here, so that a read reports their kernels' panics.
    pub(super) fn wait_for_writers(&self) -> Result<()> {
        if self.allocation.is_alone(self.home()) {
            return Ok(());
        }
        self.home().check_process()?;
        let users = self.allocation.users();
        let writers: Vec<_> = users
            .iter()
            .filter(|user| user.wrote)
            .map(|user| user.queue.clone())
            .collect();
        drop(users);
        writers.iter().try_for_each(Queue::wait)
    }
}

impl Allocation {
    #[inline]
    fn is_alone(&self, queue: &Queue) -> bool {
        *queue == self.home && !self.travelled.load(SeqCst)
    }

    fn users(&self) -> MutexGuard<'_, Vec<User>> {
        let mut users = lock(&self.users);
        if !self.travelled.swap(true, SeqCst) {
            users.push(User {
                queue: self.home.clone(),
                wrote: true,
                up_to_date: true,
            });
        }
        users
    }

    fn follow_users(&self, queue: &Queue, access: Access) -> Result<()> {
        let mut users = self.users();
        if access == Access::Read
            && users
                .iter()
                .any(|user| user.queue == *queue && user.up_to_date)
        {
            return Ok(());
        }
        let others = users.iter().filter(|user| user.queue != *queue);
        for user in others.filter(|user| user.wrote || access == Access::Write) {
            queue.driver().follow(user.queue.driver())?;
        }
        if users.len() >= MAX_USERS && users[0].queue != *queue {
            // `queue` stands in for the oldest user from here on.
            queue.driver().follow(users[0].queue.driver())?;
            let oldest = users.remove(0);
            entry(&mut users, queue).wrote |= oldest.wrote;
        }
        entry(&mut users, queue).up_to_date = true;
        Ok(())
    }

    fn add_user(&self, queue: &Queue, access: Access, whole: bool) {
        let mut users = self.users();
        entry(&mut users, queue).wrote |= access == Access::Write;
        if access == Access::Write {
            // A write to the whole has followed every other use, and none could run beside it.
            users.retain(|user| !whole || user.queue == *queue);
            users
                .iter_mut()
                .for_each(|user| user.up_to_date &= user.queue == *queue);
        }
    }
}

fn entry<'a>(users: &'a mut Vec<User>, queue: &Queue) -> &'a mut User {
    let index = users
        .iter()
        .position(|user| user.queue == *queue)
        .unwrap_or_else(|| {
            users.push(User {
                queue: queue.clone(),
                wrote: false,
                up_to_date: false,
            });
            users.len() - 1
        });
    &mut users[index]
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if fork::is_lost(self.home.device().backend()) {
            return;
        }
        let users = self.users.get_mut().unwrap_or_else(PoisonError::into_inner);
        for user in users.iter().filter(|user| user.queue != self.home) {
            // A driver that cannot order the queues has lost its context, and runs nothing more.
            let _ = self.home.driver().follow(user.queue.driver());
        }
    }
}
