//! Copies between ordinary host memory and the device.
//!
//! The GPU reads only pinned memory, so the driver copies through some on one thread, which is
//! slower than the bus. Large transfers do the same on several threads.

use super::driver::{Handle, output};
use super::queue::Event;
use super::{CudaDevice, lock};
use crate::error::Result;
use std::mem::MaybeUninit;
use std::sync::{LazyLock, Mutex};

const CHUNK: usize = 2 << 20;

/// The least that is worth a thread.
const SHARE: usize = 2 * CHUNK;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

/// The lanes that no transfer is using. They are kept, because pinning is slow.
#[derive(Default)]
pub(super) struct Staging(Mutex<Vec<Lane>>);

/// Two chunks of pinned memory: one thread copies to or from one while the bus serves the other.
struct Lane {
    address: usize,
    /// Each follows the device's last use of its chunk.
    done: [Event; 2],
}

impl Lane {
    fn new(device: &'static CudaDevice) -> Result<Self> {
        let done = [
            Event::new(device, Event::UNTIMED)?,
            Event::new(device, Event::UNTIMED)?,
        ];
        // SAFETY: the output is writable.
        let address =
            output(|address| unsafe { device.driver.allocate_pinned(address, 2 * CHUNK, 0) })?;
        Ok(Self { address, done })
    }

    /// The chunk for the `turn`th piece of a share, and its event.
    fn chunk(&self, turn: usize) -> (*mut u8, &Event) {
        (
            (self.address + turn % 2 * CHUNK) as *mut u8,
            &self.done[turn % 2],
        )
    }
}

/// A transfer on a stream.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) device: &'static CudaDevice,
    pub(super) stream: Handle,
    /// Where it starts in device memory.
    pub(super) address: u64,
}

impl Transfer {
    /// Returns once `data` has been read.
    ///
    /// # Safety
    ///
    /// The context is current, and the device memory is in bounds.
    pub(super) unsafe fn upload(self, data: &[u8]) -> Result<()> {
        let (driver, is_pinned) = (self.device.driver, self.is_pinned(data.as_ptr())?);
        let Some(share) = share(data.len()).filter(|_| !is_pinned) else {
            // SAFETY: the driver reads ordinary memory before it returns, and pinned memory in its turn.
            return unsafe {
                driver.upload(self.address, data.as_ptr(), data.len(), self.stream)?;
                if is_pinned {
                    driver.synchronize_stream(self.stream)
                } else {
                    Ok(())
                }
            };
        };
        self.in_parallel(share, data.chunks(share), |lane, address, data| {
            for (turn, piece) in data.chunks(CHUNK).enumerate() {
                let (chunk, done) = lane.chunk(turn);
                done.wait()?;
                // SAFETY: the chunk is this thread's, and the device has finished with it.
                unsafe {
                    chunk.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                    driver.upload(
                        address + (turn * CHUNK) as u64,
                        chunk,
                        piece.len(),
                        self.stream,
                    )?;
                }
                done.record(self.stream)?;
            }
            Ok(())
        })
    }

    /// `data` is complete once the stream has been waited for.
    ///
    /// # Safety
    ///
    /// As for [`upload`](Self::upload), and the caller waits for the stream before it uses `data`.
    pub(super) unsafe fn download(self, data: &mut [MaybeUninit<u8>]) -> Result<()> {
        let driver = self.device.driver;
        let share = match share(data.len()) {
            Some(share) if !self.is_pinned(data.as_ptr().cast())? => share,
            _ => {
                let (to, bytes) = (data.as_mut_ptr().cast(), data.len());
                // SAFETY: the caller vouches for both ends.
                return unsafe { driver.download(to, self.address, bytes, self.stream) };
            }
        };
        self.in_parallel(share, data.chunks_mut(share), |lane, address, data| {
            let len = data.len();
            let fetch = |turn: usize| {
                let ((chunk, done), start) = (lane.chunk(turn), turn * CHUNK);
                if start >= len {
                    return Ok(());
                }
                // An upload on another stream may still be reading the chunk.
                done.wait()?;
                // SAFETY: the chunk is this thread's, and the range is part of the caller's.
                unsafe {
                    driver.download(
                        chunk,
                        address + start as u64,
                        CHUNK.min(len - start),
                        self.stream,
                    )
                }?;
                done.record(self.stream)
            };
            fetch(0)?;
            for (turn, piece) in data.chunks_mut(CHUNK).enumerate() {
                fetch(turn + 1)?;
                let (chunk, done) = lane.chunk(turn);
                done.wait()?;
                // SAFETY: the device has filled that much of the chunk.
                unsafe { chunk.copy_to_nonoverlapping(piece.as_mut_ptr().cast(), piece.len()) };
            }
            Ok(())
        })
    }

    /// Whether the driver knows the memory at `pointer`, and so would use it directly.
    fn is_pinned(self, pointer: *const u8) -> Result<bool> {
        const MEMORY_TYPE: i32 = 2;
        // SAFETY: one attribute is asked for, and its output is writable.
        output(|kind| unsafe {
            self.device
                .driver
                .pointer_attributes(1, &MEMORY_TYPE, &kind, pointer as u64)
        })
        .map(|kind| kind != 0)
    }

    /// Has threads run `copy` on each of `shares`, with a lane and the share's device address.
    fn in_parallel<S: Send>(
        self,
        share: usize,
        shares: impl ExactSizeIterator<Item = S> + Send,
        copy: impl Fn(&Lane, u64, S) -> Result<()> + Sync,
    ) -> Result<()> {
        let (helpers, shares) = (shares.len() - 1, Mutex::new(shares.enumerate()));
        let next = || lock(&shares).next();
        let work = || {
            let _current = self.device.enter()?;
            let spare = lock(&self.device.staging.0).pop();
            let lane = spare.map_or_else(|| Lane::new(self.device), Ok)?;
            let result = std::iter::from_fn(next).try_for_each(|(index, data)| {
                copy(&lane, self.address + (index * share) as u64, data)
            });
            lock(&self.device.staging.0).push(lane);
            result
        };
        std::thread::scope(|scope| {
            // If a thread cannot start, the others take its share.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let results = helpers
                .into_iter()
                .map(|helper| helper.join().expect("a copy does not panic"));
            work().and(results.fold(Ok(()), Result::and))
        })
    }
}

/// The bytes for each thread, or `None` if one thread is best.
fn share(bytes: usize) -> Option<usize> {
    let threads = (bytes >= 4 * SHARE).then(|| THREADS.min(bytes / SHARE))?;
    (threads > 1).then(|| bytes.div_ceil(threads).next_multiple_of(CHUNK))
}
