//! Conversions on the bits of a float, in integer arithmetic only.

/// An IEEE 754 binary format. A value's bits are held in the low end of a `u64`.
#[derive(Clone, Copy)]
pub struct Format {
    fraction_bits: u32,
    sign: u64,
    infinity: u64,
    /// The exponent of the least subnormal.
    least_exponent: i32,
}

pub const SINGLE: Format = Format::new(8, 23);
pub const DOUBLE: Format = Format::new(11, 52);

/// `n >> shift`, made odd if any set bit was lost, so that it still rounds as `n` would.
pub fn shift_sticky(n: u128, shift: u32) -> u128 {
    let kept = if shift < u128::BITS {
        n.wrapping_shr(shift)
    } else {
        0
    };
    kept | (kept.wrapping_shl(shift) != n) as u128
}

impl Format {
    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self {
            fraction_bits,
            sign: 1 << (exponent_bits + fraction_bits),
            infinity: ((1 << exponent_bits) - 1) << fraction_bits,
            least_exponent: 2 - (1 << (exponent_bits - 1)) - fraction_bits as i32,
        }
    }

    fn is_negative(self, bits: u64) -> bool {
        bits & self.sign != 0
    }

    fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign > self.infinity
    }

    fn sign_bit(self, negative: bool) -> u64 {
        if negative { self.sign } else { 0 }
    }

    /// Returns n and e such that the magnitude is n × 2^e.
    pub fn unpack(self, bits: u64) -> (u64, i32) {
        let magnitude = bits & !self.sign;
        let binade = magnitude.wrapping_shr(self.fraction_bits).saturating_sub(1);
        let significand = magnitude.wrapping_sub(binade.wrapping_shl(self.fraction_bits));
        (significand, self.least_exponent.wrapping_add(binade as i32))
    }

    /// The bits of the value nearest to ±`significand` × 2^`exponent`, ties to even.
    pub fn round(self, negative: bool, significand: u64, exponent: i32) -> u64 {
        let zeros = significand.leading_zeros();
        let aligned = significand.wrapping_shl(zeros);
        let spare = 63u32.wrapping_sub(self.fraction_bits) as i32;
        let last_bit = exponent.wrapping_sub(zeros as i32).wrapping_add(spare);
        let binade = last_bit.wrapping_sub(self.least_exponent);
        let dropped = spare.wrapping_sub(binade.min(0)) as u32;
        let magnitude = if significand == 0 || dropped > 64 {
            0
        } else if binade as i64 >= self.infinity.wrapping_shr(self.fraction_bits) as i64 {
            self.infinity
        } else {
            let kept = (aligned >> 1).wrapping_shr(dropped.wrapping_sub(1));
            let rest = aligned.wrapping_shl(64u32.wrapping_sub(dropped));
            let up = (rest | kept & 1) > const { 1 << 63 };
            // The leading bit, and a carry out of the fraction, add themselves to the exponent.
            let start = (binade.max(0) as u64).wrapping_shl(self.fraction_bits);
            start
                .wrapping_add(kept)
                .wrapping_add(up as u64)
                .min(self.infinity)
        };
        self.sign_bit(negative) | magnitude
    }

    /// As `round`, for a wider significand.
    pub fn round_wide(self, negative: bool, significand: u128, exponent: i32) -> u64 {
        let shift = 64u32.saturating_sub(significand.leading_zeros());
        self.round(
            negative,
            shift_sticky(significand, shift) as u64,
            exponent.wrapping_add(shift as i32),
        )
    }

    pub fn convert(self, bits: u64, to: Self) -> u64 {
        let negative = self.is_negative(bits);
        if bits & self.infinity == self.infinity {
            let quiet = (self.is_nan(bits) as u64).wrapping_shl(to.fraction_bits) >> 1;
            return to.sign_bit(negative) | to.infinity | quiet;
        }
        let (significand, exponent) = self.unpack(bits);
        to.round(negative, significand, exponent)
    }

    /// The integer part of the magnitude, up to `limit`; zero for a NaN.
    fn truncate(self, bits: u64, limit: u128) -> u128 {
        let (significand, exponent) = self.unpack(bits);
        let significand = significand as u128;
        if self.is_nan(bits) || exponent <= -64 {
            0
        } else if exponent < 0 {
            significand.wrapping_shr(exponent.unsigned_abs())
        } else if exponent as u32 > significand.leading_zeros() {
            limit
        } else {
            significand.wrapping_shl(exponent as u32).min(limit)
        }
    }

    /// Rust's `as`, to an unsigned type whose greatest value is `max`.
    pub fn saturate_unsigned(self, bits: u64, max: u128) -> u128 {
        if self.is_negative(bits) {
            0
        } else {
            self.truncate(bits, max)
        }
    }

    /// Rust's `as`, to a signed type whose greatest value is `max`.
    pub fn saturate_signed(self, bits: u64, max: i128) -> i128 {
        let negative = self.is_negative(bits);
        let magnitude = self.truncate(bits, (max as u128).wrapping_add(negative as u128)) as i128;
        if negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        }
    }
}
