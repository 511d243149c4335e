//! Allocation and copies.

use crate::parameters::saxpy;
use crate::{assert_elements, expect_error, random};
use aptus::{Backend, Result, prelude::*};

cases! {
    round_trips_of_any_size,
    reused_memory_is_zeroed,
    copies_between_parts,
    copies_between_devices,
    one_launch_takes_both_halves,
    host_memory_is_shared,
    adopted_memory_is_not_freed,
    running_out_of_memory_is_survived,
}

fn round_trips_of_any_size(queue: &Queue) -> Result<()> {
    for len in [0, 1, 4097, (9 << 20) + 3] {
        let host = random::<u8>(len);
        let buffer = queue.buffer(&host)?;
        assert!(buffer.to_vec()? == host, "{len} bytes");
        let mut back = vec![0; len];
        buffer.to_buffer()?.copy_to_slice(&mut back)?;
        assert!(back == host, "{len} bytes");
    }
    assert_elements(&queue.buffer(&[(); 5])?.slice(1..4), [(); 3])
}

fn reused_memory_is_zeroed(queue: &Queue) -> Result<()> {
    for len in [3, 1000, 3 << 20] {
        let mut dirty = queue.buffer(&vec![0xffu8; len])?;
        drop(dirty.to_buffer()?);
        assert!(queue.zeroed::<u8>(len)?.to_vec()? == vec![0; len]);
        dirty.slice_mut(1..len - 1).fill_zero()?;
        assert!(dirty.to_vec()? == [&[0xff], &vec![0; len - 2][..], &[0xff]].concat());
    }
    Ok(())
}

fn copies_between_parts(queue: &Queue) -> Result<()> {
    // SAFETY: the next lines write all of it before any is read.
    let mut buffer = unsafe { queue.uninit::<u16>(8)? };
    let (mut low, mut high) = buffer.split_at_mut(3);
    low.copy_from_slice(&[1, 2, 3])?;
    high.fill_zero()?;
    high.slice_mut(1..=2).copy_from(&low.slice(1..))?;
    expect_error(high.copy_from(&low), ErrorKind::BufferSize);
    expect_error(low.copy_from_slice(&[9; 4]), ErrorKind::BufferSize);
    expect_error(low.copy_to_slice(&mut [0; 2]), ErrorKind::BufferSize);
    drop((low, high));
    assert_elements(&buffer.cast(), [[1u16, 2, 3, 0], [2, 3, 0, 0]])
}

fn copies_between_devices(queue: &Queue) -> Result<()> {
    let host = random::<u32>(1000);
    for device in Device::all()
        .into_iter()
        .chain([queue.device().with_local_memory(0)])
    {
        let (mut there, mut back) = (Queue::new(&device)?.zeroed(1000)?, queue.zeroed(1000)?);
        there.copy_from(&queue.buffer(&host)?)?;
        back.copy_from(&there)?;
        assert_elements(&back, host.clone())?;
    }
    Ok(())
}

fn one_launch_takes_both_halves(queue: &Queue) -> Result<()> {
    let mut buffer = queue.buffer(&[1.0, 2.0, 3.0, 10.0, 20.0, 30.0])?;
    let (x, mut y) = buffer.split_at_mut(3);
    saxpy::launch(queue, 3, 2.0, &x, &mut y)?;
    assert_elements(&y, [12.0, 24.0, 36.0])
}

fn host_memory_is_shared(queue: &Queue) -> Result<()> {
    let (x, mut y) = (vec![2.0; 1001], vec![1.0; 1001]);
    let shared = queue.share(&x[1..])?;
    queue.share_mut(&mut y[1..], |y| saxpy::launch(queue, 1000, 3.0, &shared, y))?;
    assert_eq!((y[0], &y[1..]), (1.0, &[7.0; 1000][..]));
    let in_place = (queue.device().backend() == Backend::Cpu).then_some(x[1..].as_ptr());
    assert_eq!(shared.as_slice().map(<[f32]>::as_ptr), in_place);
    Ok(())
}

fn adopted_memory_is_not_freed(queue: &Queue) -> Result<()> {
    let has_driver = queue.device().backend() != Backend::Cpu;
    assert_eq!(
        (
            queue.raw().is_some(),
            queue.device().raw_context()?.is_some()
        ),
        (has_driver, has_driver)
    );
    let owner = queue.buffer(&[1.0f32; 4])?;
    assert_eq!(owner.slice(1..).raw(), (owner.raw().0, 4));
    // SAFETY: `owner` outlives it, and is not used until it is dropped.
    let mut adopted = unsafe { queue.adopt::<f32>(owner.raw().0, 4) };
    saxpy::launch(queue, 4, 2.0, &queue.buffer(&[3.0; 4])?, &mut adopted)?;
    drop(adopted);
    assert_elements(&owner, [7.0; 4])
}

fn running_out_of_memory_is_survived(queue: &Queue) -> Result<()> {
    for len in [1 << 55, usize::MAX] {
        expect_error(queue.zeroed::<f32>(len), ErrorKind::OutOfMemory);
    }
    one_launch_takes_both_halves(queue)
}
