//! 128-bit division from 64-bit division. Rust checks for a zero divisor before it gets here.

/// How far `n` must shift right to fit in `width` bits.
fn excess(n: u128, width: u32) -> u32 {
    u128::BITS
        .wrapping_sub(n.leading_zeros())
        .saturating_sub(width)
}

/// The quotient and the remainder. Each step divides the top 64 bits of the remainder by the top
/// 32 of the divisor, rounded up: never too much, and right in about 30 bits.
pub fn unsigned(dividend: u128, divisor: u128) -> (u128, u128) {
    let divisor_shift = excess(divisor, 32);
    let top =
        (divisor.wrapping_shr(divisor_shift) as u64).wrapping_add((divisor_shift != 0) as u64);
    let (mut quotient, mut rest) = (0u128, dividend);
    while rest >= divisor && top != 0 {
        let shift = excess(rest, 64).max(divisor_shift);
        let digits = (rest.wrapping_shr(shift) as u64)
            .checked_div(top)
            .unwrap_or(0)
            .max(1);
        let part = (digits as u128).wrapping_shl(shift.wrapping_sub(divisor_shift));
        quotient = quotient.wrapping_add(part);
        rest = rest.wrapping_sub(part.wrapping_mul(divisor));
    }
    (quotient, rest)
}

pub fn signed(dividend: i128, divisor: i128) -> (i128, i128) {
    let (quotient, rest) = unsigned(dividend.unsigned_abs(), divisor.unsigned_abs());
    let with_sign = |n: u128, negative| if negative { n.wrapping_neg() } else { n } as i128;
    (
        with_sign(quotient, (dividend < 0) != (divisor < 0)),
        with_sign(rest, dividend < 0),
    )
}
