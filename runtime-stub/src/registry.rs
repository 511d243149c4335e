//! The list of a program's kernels, which the linker makes by putting their cells side by side.
//!
//! It costs nothing at start-up, and less build time than a constructor for each kernel.

use crate::kernel_id::KernelCell;

// A program can hold two releases of aptus, whose cells must not share a list.
const _: () = assert!(
    matches!(
        env!("CARGO_PKG_VERSION").as_bytes(),
        [b'0', b'.', b'1', b'.', ..]
    ),
    "name the section below after this release"
);

/// Puts a static of type `KernelCell`, or an array of them, in the list.
#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($($cell:tt)*) => {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,aptus_cells_0_1"))]
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = "aptus_cells_0_1"))]
        $($cell)*
    };
}

#[cfg(unix)]
pub(crate) fn cells() -> &'static [KernelCell] {
    // The linker defines the bounds only of a section that exists.
    __register!(
        static mut NONE: [KernelCell; 0] = [];
    );
    unsafe extern "C" {
        #[cfg_attr(
            target_vendor = "apple",
            link_name = "\x01section$start$__DATA$aptus_cells_0_1"
        )]
        static __start_aptus_cells_0_1: u8;
        #[cfg_attr(
            target_vendor = "apple",
            link_name = "\x01section$end$__DATA$aptus_cells_0_1"
        )]
        static __stop_aptus_cells_0_1: u8;
    }
    let (start, end) = (
        (&raw const __start_aptus_cells_0_1).expose_provenance(),
        (&raw const __stop_aptus_cells_0_1).addr(),
    );
    // SAFETY: the section holds only this release's cells, whose size is a multiple of their alignment.
    unsafe {
        std::slice::from_raw_parts(
            std::ptr::with_exposed_provenance(start),
            (end - start) / size_of::<KernelCell>(),
        )
    }
}

/// Other linkers name no bounds for a section.
#[cfg(not(unix))]
pub(crate) fn cells() -> &'static [KernelCell] {
    &[]
}
