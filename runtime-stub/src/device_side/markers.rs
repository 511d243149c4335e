//! The calls that attributes leave for the compiler, which reads them and removes them.
//!
//! They have empty bodies, rather than none, so that a `const fn` can carry an attribute.

#[cfg_attr(aptus_device, unsafe(export_name = "aptus.mark"), inline(never))]
#[cfg_attr(not(aptus_device), inline(always))]
pub const fn mark(_: u64, _: u64, _: u64, _: u64) {}

#[cfg_attr(aptus_device, unsafe(export_name = "aptus.describe"), inline(never))]
#[cfg_attr(not(aptus_device), inline(always))]
pub const fn describe(_: &'static str) {}

#[cfg_attr(
    aptus_device,
    unsafe(export_name = "aptus.unroll.begin"),
    inline(never)
)]
#[cfg_attr(not(aptus_device), inline(always))]
pub const fn unroll_begin() -> usize {
    0
}

#[cfg_attr(aptus_device, unsafe(export_name = "aptus.unroll.body"), inline(never))]
#[cfg_attr(not(aptus_device), inline(always))]
pub const fn unroll_body(_token: usize, _count: usize) {}

/// The sizes of an attribute, followed by zeros.
pub const fn extents(sizes: &[usize]) -> [u64; 3] {
    let mut extents = [0; 3];
    let mut index = 0;
    while index < sizes.len() {
        extents[index] = sizes[index] as u64;
        index += 1;
    }
    extents
}
