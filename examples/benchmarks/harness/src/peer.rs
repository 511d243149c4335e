//! A peer's kernels, in a shared library that runs in this process. `peer.h` has its interface.

use crate::Result;
use libloading::Library;
use std::ffi::c_void;
use std::path::Path;

type Memory = *mut c_void;

pub struct Peer {
    /// Never unloaded, since the peer's runtime has threads of its own.
    library: &'static Library,
    allocate: unsafe extern "C" fn(usize) -> Memory,
    free: unsafe extern "C" fn(Memory),
    upload: unsafe extern "C" fn(Memory, *const u32, usize),
    download: unsafe extern "C" fn(*mut u32, Memory, usize),
    wait: extern "C" fn(),
}

impl Peer {
    /// Loads what [`Compiler::build`](crate::Compiler::build) made of a source that includes `peer.h`.
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library is the benchmark's own, and the signatures are those of `peer.h`.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                library,
                allocate: *library.get(b"peer_allocate")?,
                free: *library.get(b"peer_free")?,
                upload: *library.get(b"peer_upload")?,
                download: *library.get(b"peer_download")?,
                wait: *library.get(b"peer_wait")?,
            })
        }
    }

    /// Device memory for this many 32-bit words, with no defined contents.
    pub fn allocate(&self, words: usize) -> PeerBuffer<'_> {
        // SAFETY: any size may be asked for.
        let memory = unsafe { (self.allocate)(4 * words) };
        PeerBuffer {
            peer: self,
            memory,
            words,
        }
    }

    pub fn buffer(&self, words: &[u32]) -> PeerBuffer<'_> {
        let mut buffer = self.allocate(words.len());
        buffer.upload(words);
        buffer
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        // SAFETY: the symbol is not used.
        unsafe {
            self.library
                .get::<*const ()>(format!("peer_run_{name}").as_bytes())
        }
        .is_ok()
    }

    /// The function that `PEER_KERNEL(name)` defines, with its arguments.
    ///
    /// # Safety
    ///
    /// The kernel stays within `arrays` when it is given `dims`.
    pub unsafe fn kernel<'a>(
        &'a self,
        name: &str,
        dims: &'a [usize],
        arrays: &'a [PeerBuffer],
    ) -> Result<PeerKernel<'a>> {
        // SAFETY: the signature is that of `peer.h`.
        let function = *unsafe { self.library.get(format!("peer_run_{name}").as_bytes()) }?;
        Ok(PeerKernel {
            function,
            dims,
            arrays: arrays.iter().map(|array| array.memory).collect(),
        })
    }

    pub fn wait(&self) {
        (self.wait)();
    }
}

pub struct PeerKernel<'a> {
    function: unsafe extern "C" fn(*const usize, *const Memory),
    dims: &'a [usize],
    arrays: Vec<Memory>,
}

impl PeerKernel<'_> {
    /// Enqueues it.
    pub fn launch(&self) {
        // SAFETY: the maker of the kernel vouched for its arguments, which are still alive.
        unsafe { (self.function)(self.dims.as_ptr(), self.arrays.as_ptr()) }
    }
}

pub struct PeerBuffer<'p> {
    peer: &'p Peer,
    memory: Memory,
    words: usize,
}

impl PeerBuffer<'_> {
    pub fn upload(&mut self, words: &[u32]) {
        assert_eq!(words.len(), self.words);
        // SAFETY: both sides have that many bytes.
        unsafe { (self.peer.upload)(self.memory, words.as_ptr(), size_of_val(words)) }
    }

    pub fn download(&self, words: &mut [u32]) {
        assert_eq!(words.len(), self.words);
        // SAFETY: both sides have that many bytes.
        unsafe { (self.peer.download)(words.as_mut_ptr(), self.memory, size_of_val(words)) }
    }

    pub fn to_vec(&self) -> Vec<u32> {
        let mut words = vec![0; self.words];
        self.download(&mut words);
        words
    }
}

impl Drop for PeerBuffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is freed once, and the peer waits for the work that uses it.
        unsafe { (self.peer.free)(self.memory) }
    }
}
