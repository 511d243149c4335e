//! The range of a launch, and the work-groups that it is cut into.

use crate::Item;
use crate::error::ShapeFault;
use aptus_core::abi::LaunchShape;
use aptus_core::fitness::{Capabilities, Missing};
use aptus_core::requirements::Extents;

/// A range with its work-group size. The last extent varies fastest.
///
/// Each global extent must be a multiple of the local one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange<const D: usize = 1> {
    global: [usize; D],
    local: [usize; D],
}

impl<const D: usize> NdRange<D> {
    /// `global` work-items in groups of `local`, as in `NdRange::new([64, 64], [16, 16])` or `NdRange::new(1024, 256)`.
    pub fn new(global: impl Sizes<D>, local: impl Sizes<D>) -> Self {
        Self {
            global: global.sizes(),
            local: local.sizes(),
        }
    }

    /// The least range of whole groups that covers `global`.
    ///
    /// ```
    /// assert_eq!(aptus::NdRange::covering(1000, 256).global(), [1024]);
    /// ```
    pub fn covering(global: impl Sizes<D>, local: impl Sizes<D>) -> Self {
        let mut range = Self::new(global, local);
        for (global, local) in range.global.iter_mut().zip(range.local) {
            // What cannot be rounded stays, and the launch refuses it.
            *global = global.checked_next_multiple_of(local).unwrap_or(*global);
        }
        range
    }

    /// The work-items in each dimension.
    pub fn global(&self) -> [usize; D] {
        self.global
    }

    /// The work-items of a group in each dimension.
    pub fn local(&self) -> [usize; D] {
        self.local
    }
}

/// `[usize; D]`, or `usize` for one dimension.
pub trait Sizes<const D: usize> {
    /// One size for each dimension.
    fn sizes(self) -> [usize; D];
}

impl Sizes<1> for usize {
    fn sizes(self) -> [usize; 1] {
        [self]
    }
}

impl<const D: usize> Sizes<D> for [usize; D] {
    fn sizes(self) -> Self {
        self
    }
}

/// What a kernel whose first parameter is `I` can be launched over: a `usize` for [`Item`], and a
/// `[usize; D]` or an [`NdRange<D>`] for `Item<D>`.
///
/// With a plain range, the work-group size is the one that the kernel requires, or else one that
/// suits the device. The range need not be a multiple of it unless the kernel uses its work-group.
#[diagnostic::on_unimplemented(
    message = "a kernel that takes `{I}` cannot be launched over `{Self}`",
    label = "expected a range of the kernel's rank",
    note = "`Item` takes a `usize`, and `Item<D>` takes a `[usize; D]` or an `NdRange<D>`"
)]
pub trait LaunchRange<I>: Sealed {
    #[doc(hidden)]
    fn request(self) -> Request;
}

#[diagnostic::do_not_recommend]
impl LaunchRange<Item> for usize {
    #[inline]
    fn request(self) -> Request {
        [self].request()
    }
}

#[diagnostic::do_not_recommend]
impl<const D: usize> LaunchRange<Item<D>> for [usize; D] {
    #[inline]
    fn request(self) -> Request {
        Request {
            global: extents(self),
            local: None,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<const D: usize> LaunchRange<Item<D>> for NdRange<D> {
    #[inline]
    fn request(self) -> Request {
        Request {
            global: extents(self.global),
            local: Some(extents(self.local)),
        }
    }
}

#[inline]
fn extents<const D: usize>(sizes: [usize; D]) -> Extents {
    Extents::new(&sizes.map(|size| size as u64)).expect("a kernel's rank is one to three")
}

/// Safety rests on a range having the kernel's rank.
pub trait Sealed {}
impl Sealed for usize {}
impl<const D: usize> Sealed for [usize; D] {}
impl<const D: usize> Sealed for NdRange<D> {}

/// A range as the user gave it.
#[derive(Clone, Copy)]
pub struct Request {
    pub(crate) global: Extents,
    pub(crate) local: Option<Extents>,
}

/// All that bears on the work-group size of a kernel on a device.
pub(crate) struct Grouping<'a> {
    pub(crate) required: Option<Extents>,
    /// From `#[max_work_group_size]`.
    pub(crate) allowed: Option<Extents>,
    pub(crate) hint: Option<Extents>,
    pub(crate) uses_work_group: bool,
    pub(crate) device: &'a Capabilities,
    /// The limit of the loaded kernel.
    pub(crate) max_size: u64,
}

impl Grouping<'_> {
    /// Large enough to fill a GPU's multiprocessor, and small enough that several share one.
    const DEFAULT_SIZE: u64 = 256;

    /// The work-group size for a range that is not empty, or `None` if any will do.
    pub(crate) fn local(
        &self,
        Request { global, local }: Request,
    ) -> Result<Option<Extents>, ShapeFault> {
        let size = match (self.required, local) {
            (Some(required), Some(given)) if required != given => {
                return Err(ShapeFault::NotTheRequiredSize { required, given });
            }
            (Some(size), _) | (None, Some(size)) => size,
            (None, None) => return Ok(self.choose(global)),
        };
        if let Some(max) = self.allowed.filter(|&max| !size.is_within(max)) {
            return Err(ShapeFault::AboveTheMaximumSize { max, given: size });
        }
        if let Some(excess) = self.excess(size) {
            return Err(ShapeFault::GroupTooLarge(excess));
        }
        if (local.is_some() || self.uses_work_group) && !tiles(size, global) {
            return Err(ShapeFault::NotAMultiple {
                global,
                local: size,
            });
        }
        Ok(Some(size))
    }

    fn excess(&self, size: Extents) -> Option<Missing> {
        let max = self.max_size;
        let of_kernel =
            || (size.product() > Some(max)).then_some(Missing::WorkGroupSize { size, max });
        self.device
            .work_group_excess(size)
            .next()
            .or_else(of_kernel)
    }

    fn choose(&self, global: Extents) -> Option<Extents> {
        let hint = self.hint.filter(|&hint| {
            self.excess(hint).is_none()
                && self.allowed.is_none_or(|max| hint.is_within(max))
                && (!self.uses_work_group || tiles(hint, global))
        });
        if hint.is_some() || !self.uses_work_group {
            return hint;
        }
        let mut room = Self::DEFAULT_SIZE
            .min(self.max_size)
            .min(self.device.max_work_group_size);
        let mut local = [1; 3];
        for (dimension, extent) in (0..3).rev().zip(global.axes()) {
            let allowed = self.allowed.map_or(room, |max| max.axes()[2 - dimension]);
            let most = room
                .min(allowed)
                .min(extent)
                .min(self.device.max_work_item_sizes[dimension]);
            local[dimension] = (1..=most)
                .rev()
                .find(|size| extent % size == 0)
                .unwrap_or(1);
            room /= local[dimension];
        }
        Extents::new(&local[3 - global.rank()..])
    }
}

fn tiles(local: Extents, global: Extents) -> bool {
    (global.axes().into_iter().zip(local.axes()))
        .all(|(global, local)| global.checked_rem(local) == Some(0))
}

pub(crate) fn shape(global: Extents, local: Option<Extents>, local_memory: u64) -> LaunchShape {
    LaunchShape {
        global: global.axes(),
        local: local.map_or([1; 3], |local| local.axes()),
        local_memory,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use aptus_core::record::Machine;

    fn chosen(global: &[u64], hint: &[u64], max_size: u64) -> Vec<u64> {
        let grouping = Grouping {
            required: None,
            allowed: None,
            hint: Extents::new(hint),
            uses_work_group: true,
            device: &Machine::Ptx(90).capabilities(),
            max_size,
        };
        let request = Request {
            global: Extents::new(global).unwrap(),
            local: None,
        };
        grouping.local(request).unwrap().unwrap().into()
    }

    #[test]
    fn a_chosen_group_tiles_the_range_within_every_limit() {
        assert_eq!(chosen(&[1 << 20], &[], u64::MAX), [256]);
        assert_eq!(chosen(&[1000], &[], u64::MAX), [250]);
        assert_eq!(chosen(&[1009], &[], u64::MAX), [1]);
        assert_eq!(chosen(&[1024], &[], 100), [64]);
        assert_eq!(chosen(&[30, 32], &[], u64::MAX), [6, 32]);
        assert_eq!(chosen(&[256, 1, 1], &[], u64::MAX), [64, 1, 1]);
    }

    #[test]
    fn a_hint_is_taken_only_where_it_fits() {
        assert_eq!(chosen(&[1024], &[64], u64::MAX), [64]);
        assert_eq!(chosen(&[1024], &[48], u64::MAX), [256]);
        assert_eq!(chosen(&[4096], &[2048], u64::MAX), [256]);
    }
}
