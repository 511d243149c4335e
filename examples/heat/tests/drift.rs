use aptus::{Result, prelude::*};
use aptus_heat::{simulate, simulate_precisely};

const SIDE: usize = 61;
const STEPS: u32 = 500;

#[test]
fn a_device_with_fp64_uses_it() -> Result<()> {
    let device = Device::best()?;
    let device = if device.has(Aspect::Fp64) {
        device
    } else {
        Device::cpu()
    };
    let report = simulate_precisely(&Queue::new(&device)?, SIDE, STEPS)?;
    assert_eq!(report.number, "f64");
    assert!(
        report.drift.abs() < 1e-15 && report.error < 1e-11,
        "{report:?}"
    );
    Ok(())
}

#[test]
fn a_device_without_it_compensates() -> Result<()> {
    let queue = Queue::new(&Device::best()?.without(Aspect::Fp64))?;
    let report = simulate_precisely(&queue, SIDE, STEPS)?;
    assert_eq!(report.number, "compensated f32");
    assert!(
        report.drift.abs() < 1e-13 && report.error < 1e-6,
        "{report:?}"
    );

    let plain = simulate::<f32>(&queue, SIDE, STEPS)?;
    assert!(plain.error > 100.0 * report.error, "{plain:?}");
    Ok(())
}
