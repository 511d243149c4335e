//! Index arithmetic that back ends share.

use aptus_llvm::{Builder, Value};

/// The row-major index of `id` among `size`.
pub(crate) fn linear<'c>(
    builder: &Builder<'_, 'c>,
    id: &[Value<'c>],
    size: &[Value<'c>],
) -> Value<'c> {
    let mut axes = id.iter().zip(size).rev();
    let (&slowest, _) = axes.next().expect("a launch has an axis");
    axes.fold(slowest, |outer, (&id, &size)| {
        builder
            .add(builder.mul(outer, size).with_nuw(), id)
            .with_nuw()
    })
}
