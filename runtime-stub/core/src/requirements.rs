//! What a kernel needs from a device.

use crate::aspect::{Aspect, Aspects};
use crate::stored::{Stored, recorded};
use std::fmt;

recorded! {
    /// A place in the user's source.
    #[derive(Default, PartialOrd, Ord, Hash)]
    pub struct Location {
        /// The path of the file, as `file!()` gives it.
        pub file: String,
        /// The line, from 1.
        pub line: u32,
        /// The column, from 1.
        pub column: u32,
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One to three extents in the order in which the user wrote them: the last varies fastest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(into = "Vec<u64>"))]
pub struct Extents {
    padded: [u64; 3],
    rank: u8,
}

impl Extents {
    /// `None` unless there are one to three extents.
    pub fn new(extents: &[u64]) -> Option<Self> {
        let rank = extents.len();
        (1..=3).contains(&rank).then(|| {
            let mut padded = [1; 3];
            padded[3 - rank..].copy_from_slice(extents);
            Self {
                padded,
                rank: rank as u8,
            }
        })
    }

    /// The number of extents.
    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    /// The extents in the user's order.
    pub fn as_slice(&self) -> &[u64] {
        &self.padded[3 - self.rank()..]
    }

    /// The extents as devices take them: fastest first, padded with ones.
    pub fn axes(&self) -> [u64; 3] {
        let [z, y, x] = self.padded;
        [x, y, z]
    }

    /// Whether no extent is greater than that of `limit`.
    pub fn is_within(&self, limit: Self) -> bool {
        (self.padded.iter().zip(limit.padded)).all(|(&extent, most)| extent <= most)
    }

    /// The product of the extents, or `None` if it overflows.
    pub fn product(&self) -> Option<u64> {
        self.padded
            .iter()
            .try_fold(1u64, |product, &extent| product.checked_mul(extent))
    }
}

impl TryFrom<Vec<u64>> for Extents {
    type Error = &'static str;

    fn try_from(extents: Vec<u64>) -> Result<Self, Self::Error> {
        Self::new(&extents).ok_or("expected one to three extents")
    }
}

impl From<Extents> for Vec<u64> {
    fn from(extents: Extents) -> Self {
        extents.as_slice().to_vec()
    }
}

impl fmt::Debug for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl fmt::Display for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<_> = self.as_slice().iter().map(u64::to_string).collect();
        write!(f, "({})", extents.join(", "))
    }
}

recorded! {
    /// A value, and the source line that asks for it.
    pub struct Needed<T> {
        /// What is asked for.
        pub value: T,
        /// The use or attribute that asks for it.
        pub at: Location,
    }

    /// What a kernel's attributes say about its work-groups. The first two variants are stored as an `Option` is.
    pub enum GroupRule {
        /// Nothing.
        Any,
        /// `#[reqd_work_group_size]`
        Exactly(Needed<Extents>),
        /// `#[max_work_group_size]` alone.
        AtMost(Needed<Extents>),
    }
}

/// What a kernel instance needs from a device, and from a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Requirements {
    aspects: Vec<Needed<Aspect>>,
    pub(crate) work_group_size: Option<Needed<Extents>>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    max_work_group_size: Option<Needed<Extents>>,
    pub(crate) sub_group_size: Option<Needed<u32>>,
    pub(crate) local_memory: Option<Needed<u64>>,
}

impl Stored for Requirements {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.aspects.write(out);
        let rule = match (&self.work_group_size, &self.max_work_group_size) {
            (Some(size), _) => GroupRule::Exactly(size.clone()),
            (None, Some(size)) => GroupRule::AtMost(size.clone()),
            (None, None) => GroupRule::Any,
        };
        rule.write(out);
        self.sub_group_size.write(out);
        self.local_memory.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let (aspects, rule) = Stored::read(input)?;
        let (work_group_size, max_work_group_size) = match rule {
            GroupRule::Any => (None, None),
            GroupRule::Exactly(size) => (Some(size), None),
            GroupRule::AtMost(size) => (None, Some(size)),
        };
        Some(Self {
            aspects,
            work_group_size,
            max_work_group_size,
            sub_group_size: Stored::read(input)?,
            local_memory: Stored::read(input)?,
        })
    }
}

impl Requirements {
    /// Gathers requirements. Of several needs for one aspect, the first is kept.
    #[doc(hidden)]
    pub fn new(
        mut aspects: Vec<Needed<Aspect>>,
        work_group_size: Option<Needed<Extents>>,
        sub_group_size: Option<Needed<u32>>,
        local_memory: Option<Needed<u64>>,
    ) -> Self {
        aspects.sort_by_key(|need| need.value);
        aspects.dedup_by_key(|need| need.value);
        Self {
            aspects,
            work_group_size,
            max_work_group_size: None,
            sub_group_size,
            local_memory,
        }
    }

    /// Adds a limit on the work-group size. A required size leaves it nothing to say.
    #[doc(hidden)]
    pub fn with_max_work_group_size(mut self, max: Option<Needed<Extents>>) -> Self {
        self.max_work_group_size = max.filter(|_| self.work_group_size.is_none());
        self
    }

    /// The aspects that the kernel uses or declares.
    pub fn aspects(&self) -> Aspects {
        self.aspects.iter().map(|need| need.value).collect()
    }

    /// Each aspect with a line that needs it.
    pub fn aspect_needs(&self) -> &[Needed<Aspect>] {
        &self.aspects
    }

    /// The size from `#[reqd_work_group_size]`.
    pub fn work_group_size(&self) -> Option<Extents> {
        self.work_group_size.as_ref().map(|need| need.value)
    }

    /// The limits from `#[max_work_group_size]`, unless the kernel also requires a size.
    pub fn max_work_group_size(&self) -> Option<Extents> {
        self.max_work_group_size.as_ref().map(|need| need.value)
    }

    /// The size from `#[reqd_sub_group_size]`.
    pub fn sub_group_size(&self) -> Option<u32> {
        self.sub_group_size.as_ref().map(|need| need.value)
    }

    /// The bytes of local memory whose size is fixed at build time.
    pub fn local_memory(&self) -> u64 {
        self.local_memory.as_ref().map_or(0, |need| need.value)
    }
}

impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = (self.aspects().iter().map(|aspect| aspect.to_string()))
            .chain(
                self.work_group_size()
                    .map(|size| format!("work-group size {size}")),
            )
            .chain(
                self.max_work_group_size()
                    .map(|size| format!("work-group size at most {size}")),
            )
            .chain(
                self.sub_group_size()
                    .map(|size| format!("sub-group size {size}")),
            )
            .chain(
                (self.local_memory.as_ref())
                    .map(|need| format!("{} bytes of local memory", need.value)),
            )
            .collect();
        f.pad(&if parts.is_empty() {
            "nothing".to_owned()
        } else {
            parts.join(", ")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_stored_without_changing_how_a_required_size_is() {
        let size = Extents::new(&[4, 8]).map(|value| Needed {
            value,
            at: Location::default(),
        });
        for required in [None, size.clone()] {
            let requirements = Requirements::new(Vec::new(), required.clone(), None, None);
            let fields = ((Vec::<u8>::new(), required), (None::<u8>, None::<u8>));
            assert_eq!(requirements.to_bytes(), fields.to_bytes());
            let limited = requirements.with_max_work_group_size(size.clone());
            assert_eq!(Requirements::from_bytes(&limited.to_bytes()), Some(limited));
        }
    }

    #[test]
    fn axes_are_reversed_before_they_are_padded() {
        assert_eq!(Extents::new(&[2]).unwrap().axes(), [2, 1, 1]);
        assert_eq!(Extents::new(&[2, 3]).unwrap().axes(), [3, 2, 1]);
        assert_eq!(Extents::new(&[2, 3, 4]).unwrap().axes(), [4, 3, 2]);
    }

    #[test]
    fn rank_survives_extents_of_one() {
        assert_ne!(Extents::new(&[1, 16]), Extents::new(&[16]));
    }

    #[test]
    fn a_product_that_overflows_is_none() {
        assert_eq!(Extents::new(&[16, 16]).unwrap().product(), Some(256));
        assert_eq!(Extents::new(&[1 << 32, 1 << 32]).unwrap().product(), None);
    }
}
