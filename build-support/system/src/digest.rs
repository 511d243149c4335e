//! Digests that name content.

use aptus_core::stored::Stored;
use siphasher::sip128::{Hasher128, SipHasher13};
use std::fmt;
use std::hash::Hash;

/// 128 bits of SipHash-1-3 with a zero key. It guards against accidents, not against forgery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// For this build only: `Hash` may change with the toolchain.
    pub fn of(value: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = SipHasher13::new();
        value.hash(&mut hasher);
        Self(hasher.finish128().as_bytes())
    }

    /// The same on every machine.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(SipHasher13::new().hash(bytes).as_bytes())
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
