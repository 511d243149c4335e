//! Emulated conversions of `f64`.

use aptus::prelude::*;

needs! {
    converted(x: &[f64], out: &mut f64) { *out = f64::from(x[0] as f32 * 2.0) } => [];
    compared(x: f64, out: &mut u32) { *out = (x > 1.0).into() } => [];
    computed(x: f32, out: &mut f64) { *out = f64::from(x) * 0.1 } => [Fp64];
    given_to_a_function(x: f64, out: &mut f64) { *out = x.sin() } => [Fp64];
    #[device_has(fp64)]
    declared(x: f32, out: &mut f64) { *out = x.into() } => [Fp64];
}

#[kernel]
#[device_has()]
pub fn convert(item: Item<2>, x: &[f64], out: &mut [u64; 12]) {
    let [a, b] = item.id().map(|index| x[index]);
    let order = [a == b, a != b, a < b, a <= b, a > b, a >= b, a.is_nan()];
    let narrow = if a.is_nan() { 0.0 } else { a as f32 };
    let bits = b.to_bits();
    *out = [
        order.iter().fold(0, |all, &bit| all << 1 | u64::from(bit)),
        narrow.to_bits().into(),
        f64::from(narrow).to_bits(),
        a as i8 as u64,
        (a as u16).into(),
        a as i32 as u64,
        a as i64 as u64,
        a as u64,
        (bits as f64).to_bits(),
        (bits as i64 as f64).to_bits(),
        f64::from((bits >> 32) as i32).to_bits(),
        f64::from((bits >> 56) as u8).to_bits(),
    ];
}

#[test]
fn emulation_gives_the_host_s_bits_without_fp64() {
    let sizes = [
        0.0,
        5e-324,
        1e-45,
        0.1,
        1.0,
        127.5,
        65536.0,
        3e9,
        9.3e18,
        1e39,
        f64::INFINITY,
        f64::NAN,
    ];
    let x: Vec<_> = sizes.iter().flat_map(|&size| [size, -size]).collect();
    let range = [x.len(); 2];
    let launch = |queue: &Queue, out: &mut Buffer<[u64; 12]>| {
        convert::launch(queue, range, &queue.buffer(&x)?, out)
    };
    let device =
        crate::support::output(&Device::cpu().without(Aspect::Fp64), x.len().pow(2), launch)
            .unwrap();
    for (index, device) in device.into_iter().enumerate() {
        let (id, mut host) = ([index / x.len(), index % x.len()], [0; 12]);
        convert(Item::new(id, range), &x, &mut host);
        assert_eq!(device, host, "for {:?}", id.map(|index| x[index]));
    }
    let ptx = crate::support::ptx(convert::id(), "compute_50");
    let computes = |line: &&str| {
        line.contains(".f64")
            && ["cvt.", "setp.", "abs."]
                .iter()
                .any(|name| line.contains(name))
    };
    assert_eq!(ptx.lines().find(computes), None);
}
