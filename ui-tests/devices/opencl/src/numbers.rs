//! Arithmetic that SPIR-V lacks, or that a driver might do loosely.

use aptus::prelude::*;

fn wide(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

fn fold(value: u128) -> u64 {
    value as u64 ^ ((value >> 64) as u64).rotate_left(17)
}

fn single(value: f32) -> u64 {
    if value.is_nan() {
        1
    } else {
        value.to_bits().into()
    }
}

crate::same_as_host! {
    fn wide_integers([a, b, c, d]) -> [u64; 20] {
        let (x, y, shift) = (wide(a, b), wide(c, d), d as u32 % 128);
        let (i, j) = (x as i128, y as i128);
        [
            fold(x.wrapping_add(y)),
            fold(x.wrapping_sub(y)),
            fold(x.wrapping_mul(y)),
            x.checked_mul(y).map_or(7, fold),
            fold(i.saturating_mul(j) as u128),
            fold(i.saturating_sub(j) as u128),
            x.checked_div(y).map_or(7, fold),
            fold(x << shift),
            fold(x >> shift),
            fold((i >> shift) as u128),
            fold(x.rotate_left(shift)),
            fold(x.swap_bytes()),
            fold(x.reverse_bits()),
            u64::from(x.leading_zeros() << 16 | x.trailing_zeros() << 8 | x.count_ones()),
            i.cmp(&j) as u64,
            x.cmp(&y) as u64,
            fold(i.min(j).unsigned_abs()),
            fold((i128::from(a as i64) * i128::from(b as i64)) as u128),
            single(i as f32),
            fold(f32::from_bits(a as u32) as i128 as u128),
        ]
    }

    /// Arrays of 3, 6 and 12 bytes become integers of as many bits, and a sum in closed form has 65.
    fn odd_widths([a, b, c, d]) -> [u64; 5] {
        let three = |word: u64| [word as u8, (word >> 8) as u8, (word >> 16) as u8];
        let six = |word: u64| [word as u16, (word >> 16) as u16, (word >> 32) as u16];
        let twelve = |word: u64| [word as u32, (word >> 32) as u32, d as u32 & 1];
        let [x, y, z] = [three(a), three(b), three(c)][d as usize % 3];
        [
            u64::from(three(a) == three(b)) | u64::from(six(a) == six(c)) << 1 | u64::from(twelve(b) == twelve(c)) << 2,
            u64::from(u32::from_be_bytes([0, x, y, z])),
            (0..a % 1000).fold(b, u64::wrapping_add),
            (0..c % 100).fold(0, |sum: u64, n| sum.wrapping_add(n.wrapping_mul(n))),
            (a % 2 == 0).cmp(&(b % 2 == 0)) as u64,
        ]
    }

    /// `llc` lost one cast of two, as in the first of these.
    fn casts_of_casts([a, b, c, d]) -> [u64; 8] {
        [
            (a as u8).leading_zeros().into(),
            (b as u16).trailing_zeros().into(),
            (c as i8 as i32).wrapping_mul(d as i32) as u32 as u64,
            (d as i16 as u32).into(),
            (a as u8).rotate_left(b as u32).into(),
            (a as i8).saturating_add(b as i8) as u64,
            (c as u16).reverse_bits().into(),
            (c as i16).checked_mul(d as i16).map_or(7, |product| product as u64),
        ]
    }

    fn exact_floats([a, b, c, _]) -> [u64; 11] {
        let [x, y, z] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
        [
            single(x / y),
            single(1.0 / x),
            single(x.sqrt()),
            single(1.0 / x.abs().sqrt()),
            single(x * y + z),
            single(x.mul_add(y, z)),
            single(x.round() - y.round_ties_even()),
            single(x % y),
            single(a as f32 - b as i64 as f32),
            x as u64 ^ y as i8 as u64,
            x.classify() as u64 | u64::from(y.is_normal()) << 8,
        ]
    }
}
