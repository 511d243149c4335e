//! Digests that name content.

use aptus_core::stored::Stored;
use std::fmt;
use std::hash::{Hash, Hasher};

/// 128 bits of SipHash-1-3 with a zero key. It guards against accidents, not against forgery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// For this build only: `Hash` may change with the toolchain.
    pub fn of(value: &(impl Hash + ?Sized)) -> Self {
        let mut written = Written(Vec::new());
        value.hash(&mut written);
        Self::of_bytes(&written.0)
    }

    /// The same on every machine.
    ///
    /// Cargo compiles a build script without optimisation, and then a library's SipHash spends nearly all its time on
    /// calling small functions. This one has no call in its rounds, and all device code goes through it.
    #[allow(clippy::manual_rotate, reason = "`rotate_left` would be a call")]
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let [mut a, mut b, mut c, mut d] =
            [*b"somepseu", *b"dorandom", *b"lygenera", *b"tedbytes"].map(u64::from_be_bytes);
        macro_rules! mix {
            ($sum:ident, $other:ident, $bits:literal) => {
                $sum = $sum.wrapping_add($other);
                $other = ($other << $bits | $other >> (64 - $bits)) ^ $sum;
            };
        }
        macro_rules! round {
            () => {
                mix!(a, b, 13);
                mix!(c, d, 16);
                a = a << 32 | a >> 32;
                mix!(a, d, 21);
                mix!(c, b, 17);
                c = c << 32 | c >> 32;
            };
        }
        let (words, tail) = bytes.as_chunks();
        let mut last = [0, 0, 0, 0, 0, 0, 0, bytes.len() as u8];
        last[..tail.len()].copy_from_slice(tail);
        b ^= 0xee;
        for mut words in [words, &[last]] {
            while let [word, rest @ ..] = words {
                let word = u64::from_le_bytes(*word);
                d ^= word;
                round!();
                a ^= word;
                words = rest;
            }
        }
        let [low, high] = [(0, 0xee), (0xdd, 0)].map(|(for_b, for_c)| {
            (b, c) = (b ^ for_b, c ^ for_c);
            for _ in 0..3 {
                round!();
            }
            u128::from(a ^ b ^ c ^ d)
        });
        Self((high << 64 | low).to_le_bytes())
    }
}

/// Collects what [`Hash`] makes of a value.
struct Written(Vec<u8>);

impl Hasher for Written {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a value only writes to its hasher")
    }
}

impl Stored for Digest {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.0);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Some(Self(input.split_off(..16)?.try_into().ok()?))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;
    use siphasher::sip128::SipHasher13;

    #[test]
    fn a_digest_of_any_length_is_that_of_the_siphash_library() {
        let bytes = Vec::from_iter((0..300u32).map(|index| (index * 167) as u8));
        for len in 0..bytes.len() {
            let expected = SipHasher13::new().hash(&bytes[..len]).as_bytes();
            assert_eq!(Digest::of_bytes(&bytes[..len]).0, expected, "{len} bytes");
        }
    }
}
