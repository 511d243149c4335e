//! Launches that are refused, and kernels that adapt instead.

use crate::groups::{places, product};
use crate::language::{halves, shapes};
use crate::parameters::{saxpy, scale, tally_wide};
use crate::{assert_elements, expect_error};
use aptus::{
    Architecture, Aspects, Detail, KernelId, Missing, RefusalReason, Result, ShapeFault, prelude::*,
};

cases! {
    requirements_belong_to_instances,
    a_refusal_names_all_that_is_missing,
    a_neighbour_without_the_need_still_runs,
    preloading_is_all_or_nothing,
    devices_are_chosen_by_requirements,
    conditional_code_follows_the_device,
    a_required_group_over_the_limit,
    a_required_group_needs_no_rounding,
    wrong_shapes,
    an_empty_range_runs_nothing,
    wrong_buffers,
}

fn requirements_belong_to_instances(_: &Queue) -> Result<()> {
    assert_eq!(shapes::requirements().aspects(), Aspects::NONE);
    assert_eq!(scale::requirements::<f32, 4>().aspects(), Aspects::NONE);
    assert_eq!(
        scale::requirements::<f64, 1>().aspects(),
        Aspects::of(&[Aspect::Fp64])
    );
    assert_eq!(
        halves::requirements().aspects(),
        Aspects::of(&[Aspect::Fp16])
    );
    assert_eq!(
        product::requirements()
            .work_group_size()
            .unwrap()
            .as_slice(),
        [16, 16]
    );
    assert_eq!(product::requirements().local_memory(), 2048);
    assert_eq!(
        scale::id::<f64, 1>().path(),
        "aptus_conformance::parameters::scale::<f64, 1>"
    );
    Ok(())
}

fn a_refusal_names_all_that_is_missing(queue: &Queue) -> Result<()> {
    let device = queue
        .device()
        .without(Aspect::Fp64)
        .without(Aspect::Atomic64);
    let queue = Queue::new(&device)?;
    let launched = tally_wide::launch(
        &queue,
        1,
        &queue.zeroed(1)?,
        &mut queue.zeroed(2)?,
        &mut queue.zeroed(1)?,
    );
    let error = expect_error(launched, ErrorKind::KernelNotSupported);
    let refusal = error.refusal().unwrap();
    assert_eq!(
        (refusal.kernel, &refusal.reason),
        (tally_wide::id().path(), &RefusalReason::Device)
    );
    let missing: Vec<_> = refusal
        .missing
        .iter()
        .map(|need| need.value.clone())
        .collect();
    assert_eq!(
        missing,
        [Aspect::Fp64, Aspect::Atomic64].map(Missing::Aspect)
    );
    for part in [
        "tally_wide",
        device.name(),
        "fp64",
        "atomic64",
        "src/parameters.rs:",
    ] {
        assert!(error.to_string().contains(part), "{error}");
    }
    assert!(!tally_wide::is_compatible(&device) && !tally_wide::id().is_loaded(&device));
    Ok(())
}

fn a_neighbour_without_the_need_still_runs(queue: &Queue) -> Result<()> {
    let queue = Queue::new(&queue.device().without(Aspect::Fp64))?;
    let launched = scale::launch::<f64, 1>(&queue, 1, 2.0, &mut queue.zeroed::<f64>(1)?);
    expect_error(launched, ErrorKind::KernelNotSupported);
    let mut x = queue.buffer(&[1.5f32; 4])?;
    scale::launch::<f32, 4>(&queue, 1, 2.0, &mut x)?;
    assert_elements(&x, [3.0; 4])
}

fn preloading_is_all_or_nothing(queue: &Queue) -> Result<()> {
    // No other case uses this device, so it has loaded nothing.
    let device = queue
        .device()
        .without(Aspect::Fp16)
        .with_max_work_group_size(77);
    let (fit, unfit) = ([saxpy::id(), shapes::id()], [saxpy::id(), halves::id()]);
    assert!(
        device.is_compatible(&[]) && device.is_compatible(&fit) && !device.is_compatible(&unfit)
    );
    expect_error(device.preload(&unfit), ErrorKind::KernelNotSupported);
    assert!(!saxpy::id().is_loaded(&device));
    device.preload(&fit)?;
    assert!(fit.iter().all(|kernel| kernel.is_loaded(&device)));
    Ok(())
}

fn devices_are_chosen_by_requirements(_: &Queue) -> Result<()> {
    assert_eq!(
        KernelId::all()
            .filter(|kernel| kernel.path().contains("::scale::<"))
            .count(),
        3
    );
    assert!(saxpy::is_compatible(&Device::best()?));
    assert!(Device::best_for(&[saxpy::id(), product::id()])?.max_work_group_size() >= 256);
    expect_error(Device::best_where(|_| false), ErrorKind::DeviceNotFound);
    Ok(())
}

#[kernel]
fn adaptive(_: Item, x: f32, out: &mut [f32; 2]) {
    out[0] = if_device_has!(fp64, atomic64 {
        (f64::from(x) + 1e9 - 1e9) as f32
    } else if fp16 {
        f16::from_f32(x).to_f32()
    } else {
        -x
    });
    out[1] = if_architecture_is!(x86_64, aarch64 { 1.0 } else if sm_80.. { 2.0 } else { 3.0 });
}

fn conditional_code_follows_the_device(queue: &Queue) -> Result<()> {
    assert_eq!(adaptive::requirements().aspects(), Aspects::NONE);
    let whole = queue.device();
    for device in [
        whole.clone(),
        whole.without(Aspect::Atomic64),
        whole.without(Aspect::Fp64).without(Aspect::Fp16),
    ] {
        let queue = Queue::new(&device)?;
        let mut out = queue.zeroed::<f32>(2)?;
        adaptive::launch(&queue, 1, 2049.0, &mut out)?;
        let by_aspects =
            match [Aspect::Fp64, Aspect::Atomic64, Aspect::Fp16].map(|aspect| device.has(aspect)) {
                [true, true, _] => 2049.0,
                [.., true] => 2048.0,
                _ => -2049.0,
            };
        let by_architecture = match device.architecture() {
            Architecture::X86_64 | Architecture::Aarch64 => 1.0,
            Architecture::Sm(80..) => 2.0,
            _ => 3.0,
        };
        assert_elements(&out, [by_aspects, by_architecture])?;
    }
    Ok(())
}

#[kernel]
#[reqd_work_group_size(8, 8, 8)]
fn cube(item: Item<3>, out: &mut u32) {
    *out = item.index() as u32;
}

fn a_required_group_over_the_limit(queue: &Queue) -> Result<()> {
    assert!(cube::is_compatible(
        &queue.device().with_max_work_group_size(512)
    ));
    let queue = Queue::new(&queue.device().with_max_work_group_size(256))?;
    // The launch has the wrong size too, and the refusal comes first.
    let launched = cube::launch(
        &queue,
        NdRange::new([8; 3], [4; 3]),
        &mut queue.zeroed(512)?,
    );
    let error = expect_error(launched, ErrorKind::KernelNotSupported);
    assert!(
        error
            .to_string()
            .contains("512 work-items where the limit is 256"),
        "{error}"
    );
    Ok(())
}

fn a_required_group_needs_no_rounding(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed(3 * 9 * 17 + 1)?;
    cube::launch(queue, [3, 9, 17], &mut out)?;
    assert_elements(&out, (0..3 * 9 * 17).chain([0]))
}

fn wrong_shapes(queue: &Queue) -> Result<()> {
    #[track_caller]
    fn fault(launched: Result<()>) -> ShapeFault {
        match expect_error(launched, ErrorKind::NdRange).detail() {
            Detail::NdRange { fault, .. } => fault.clone(),
            other => unreachable!("{other:?}"),
        }
    }
    let (x, mut y, mut out) = (
        queue.zeroed(1024)?,
        queue.zeroed(1024)?,
        queue.zeroed::<[usize; 3]>(0)?,
    );

    let other_size = fault(product::launch(
        queue,
        NdRange::new([32, 32], [8, 32]),
        0,
        &x,
        &x,
        &mut y,
    ));
    assert_eq!(
        other_size.to_string(),
        "it requires work-groups of (16, 16), not (8, 32)"
    );
    assert!(matches!(
        fault(product::launch(queue, [16, 17], 0, &x, &x, &mut y)),
        ShapeFault::NotAMultiple { .. }
    ));
    for local in [0, 64] {
        let launched = saxpy::launch(queue, NdRange::new(100, local), 1.0, &x, &mut y);
        assert!(matches!(fault(launched), ShapeFault::NotAMultiple { .. }));
    }

    let too_many = queue.device().max_work_group_size() + 1;
    for local in [[1, 1, too_many], [too_many, 1, 1], [2, 2, too_many / 2]] {
        let launched = places::launch(queue, NdRange::new(local, local), &mut out);
        assert!(matches!(fault(launched), ShapeFault::GroupTooLarge(_)));
    }
    let overflowing = places::launch(queue, NdRange::new([1; 3], [1 << 32; 3]), &mut out);
    assert!(matches!(fault(overflowing), ShapeFault::GroupTooLarge(_)));
    assert!(matches!(
        fault(places::launch(queue, [1 << 32; 3], &mut out)),
        ShapeFault::TooManyItems { .. }
    ));
    Ok(())
}

fn an_empty_range_runs_nothing(queue: &Queue) -> Result<()> {
    let mut out = queue.buffer(&[7])?;
    cube::launch(queue, [usize::MAX, usize::MAX, 0], &mut out)?;
    cube::launch(queue, NdRange::new([0, 8, 8], [3; 3]), &mut out)?;
    assert_elements(&out, [7])
}

fn wrong_buffers(queue: &Queue) -> Result<()> {
    let (x, mut y) = (queue.buffer(&[1.0; 11])?, queue.zeroed(10)?);
    let short = expect_error(
        saxpy::launch(queue, 11, 1.0, &x, &mut y),
        ErrorKind::BufferSize,
    );
    assert!(matches!(
        short.detail(),
        Detail::BufferTooSmall {
            parameter: "y",
            needed: 11,
            len: 10,
            ..
        }
    ));

    let others = Device::all()
        .into_iter()
        .chain([queue.device().with_local_memory(0)]);
    for other in others.filter(|other| other != queue.device()) {
        let foreign = Queue::new(&other)?.zeroed(10)?;
        let error = expect_error(
            saxpy::launch(queue, 10, 1.0, &foreign, &mut y),
            ErrorKind::WrongDevice,
        );
        assert!(matches!(
            error.detail(),
            Detail::WrongDevice { parameter: "x", .. }
        ));
    }
    assert_elements(&y, [0.0; 10])
}
