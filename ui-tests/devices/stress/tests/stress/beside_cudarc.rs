//! aptus and `cudarc` work on each other's memory, in one context and on one stream.

use aptus::prelude::*;
use aptus_stress::add;
use cudarc::driver::{CudaContext, DevicePtrMut, result};
use libtest_mimic::Failed;

const LEN: usize = 1 << 20;

pub fn share_a_stream_and_memory(queue: &Queue) -> Result<(), Failed> {
    let context = CudaContext::new(queue.device().index())?;
    assert_eq!(
        Some(context.cu_ctx() as usize),
        queue.device().raw_context()?
    );
    let raw_stream = queue.raw().ok_or("a CUDA queue is a stream")?;
    // SAFETY: the stream is of this context, and the queue outlives the wrapper.
    let stream = unsafe { context.wrap_borrowed_stream(raw_stream as _) };

    let mut theirs = stream.clone_htod(&vec![40u32; LEN])?;
    let ours = queue.buffer(&vec![2u32; LEN])?;
    {
        let (address, _in_use) = theirs.device_ptr_mut(&stream);
        // SAFETY: `theirs` outlives the buffer, and all work on it is on the one stream.
        let mut adopted = unsafe { queue.adopt::<u32>(address as usize, LEN) };
        add::launch(queue, LEN, &ours, &mut adopted)?;
    }
    assert!(stream.clone_dtoh(&theirs)? == vec![42; LEN]);

    let (address, offset) = ours.slice(LEN / 2..).raw();
    // SAFETY: these are the last bytes of `ours`, and nothing else is using them.
    unsafe { result::memset_d8_async((address + offset) as u64, 0, LEN * 2, stream.cu_stream())? };
    assert_eq!(ours.slice(LEN / 2 - 1..=LEN / 2).to_vec()?, [2, 0]);

    // The context outlives the other library's hold on it.
    drop((theirs, stream, context));
    let mut sums = queue.zeroed(1)?;
    add::launch(queue, 1, &ours, &mut sums)?;
    assert_eq!(sums.to_vec()?, [2]);
    Ok(())
}
