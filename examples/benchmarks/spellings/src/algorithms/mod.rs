//! Every kernel takes a large input, a small one and its result, so that one program can launch them all.

/// Lists kernels that take `$items` work-items for each result. One that writes an array names the type of its elements.
macro_rules! spellings {
    ($items:expr; $($kernel:ident $(-> $element:ty)?),* $(,)?) => {
        &[$($crate::Spelling {
            name: stringify!($kernel),
            launch: |queue, size, [large, small], results| {
                $kernel::launch(queue, size * $items, &large.cast(), &small.cast(), &mut results.cast_mut$(::<$element>)?())
            },
        }),*]
    };
}

mod closest;
mod cubes;
mod gap;
mod pixels;
mod row_dot;
mod scaled_rows;
mod turns;
mod window;

pub const ALL: &[crate::Algorithm] = &[
    gap::ALGORITHM,
    closest::ALGORITHM,
    row_dot::ALGORITHM,
    window::ALGORITHM,
    cubes::ALGORITHM,
    turns::ALGORITHM,
    pixels::ALGORITHM,
    scaled_rows::ALGORITHM,
];
