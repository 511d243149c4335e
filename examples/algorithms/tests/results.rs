//! Each algorithm on the best device, against plain Rust.

use aptus::{Result, bytemuck, prelude::*};
use aptus_algorithms::{Max, Sum, exclusive_scan, reduce, softmax, sort};

/// Nothing, less than a vector, a tile and one more, and many tiles.
const LENGTHS: [usize; 5] = [0, 1, 2048, 2049, 50_021];

fn random<T: Pod>(len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    fastrand::Rng::with_seed(len as u64).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

fn floats(len: usize) -> Vec<f32> {
    random::<i8>(len).into_iter().map(f32::from).collect()
}

#[test]
fn reductions() -> Result<()> {
    let queue = Queue::new(&Device::best()?)?;
    for len in LENGTHS {
        let host = floats(len);
        let x = queue.buffer(&host)?;
        assert_eq!(reduce::<_, Sum>(&x)?, host.iter().sum::<f32>());
        assert_eq!(
            reduce::<_, Max>(&x)?,
            host.into_iter().fold(f32::NEG_INFINITY, f32::max)
        );
    }
    Ok(())
}

#[test]
fn scans_of_up_to_three_levels() -> Result<()> {
    let queue = Queue::new(&Device::best()?)?;
    for len in LENGTHS.into_iter().chain([2048 * 2048 + 5]) {
        let host = random::<u32>(len);
        let mut x = queue.buffer(&host)?;
        exclusive_scan::<_, Sum>(&mut x)?;
        let mut total = 0u32;
        for (actual, value) in x.to_vec()?.into_iter().zip(host) {
            assert_eq!(actual, total, "with {len} elements");
            total = total.wrapping_add(value);
        }
    }
    Ok(())
}

#[test]
fn sorts_of_each_kind_of_key() -> Result<()> {
    let queue = Queue::new(&Device::best()?)?;
    macro_rules! check {
        ($len:expr, $($key:ident by $order:ident),*) => {$(
            let mut expected = random::<$key>($len);
            let mut actual = expected.clone();
            queue.share_mut(&mut actual, sort)?;
            expected.sort_by($key::$order);
            let is_same = bytemuck::cast_slice::<_, u8>(&actual) == bytemuck::cast_slice::<_, u8>(&expected);
            assert!(is_same, "{} keys of {}", $len, stringify!($key));
        )*};
    }
    for len in LENGTHS {
        check!(len, u32 by cmp, i64 by cmp, f32 by total_cmp);
    }
    Ok(())
}

#[test]
fn softmax_of_narrow_and_wide_rows() -> Result<()> {
    let queue = Queue::new(&Device::best()?)?;
    for width in [1, 10, 64, 1000] {
        let host = floats(7 * width);
        let actual = softmax(&queue.buffer(&host)?, width)?.to_vec()?;
        for (actual, row) in actual.chunks(width).zip(host.chunks(width)) {
            let weights = row.iter().map(|&x| f64::from(x).exp());
            let total: f64 = weights.clone().sum();
            for (&actual, weight) in actual.iter().zip(weights) {
                assert!((f64::from(actual) - weight / total).abs() < 1e-6);
            }
        }
    }
    Ok(())
}

#[test]
fn only_the_instances_for_f64_need_it() -> Result<()> {
    let queue = Queue::new(&Device::cpu())?;
    let fine = queue.buffer(&[1.0, 1e-12, 1.0, 1e-12])?;
    assert_eq!(reduce::<f64, Sum>(&fine)?, 2.0 * (1.0 + 1e-12));
    assert_eq!(softmax(&fine.slice(..1), 1)?.to_vec()?, [1.0]);

    let small = Queue::new(&Device::cpu().without(Aspect::Fp64))?;
    let refusal = reduce::<f64, Sum>(&small.buffer(&[1.0])?).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::KernelNotSupported);
    assert_eq!(reduce::<f32, Sum>(&small.buffer(&[1.0, 2.0])?)?, 3.0);
    Ok(())
}
