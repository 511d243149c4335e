//! A kernel with more arguments than every driver takes is invalid for OpenCL, and still runs elsewhere.

use aptus::prelude::*;

/// The largest value that travels as arguments, and not in a buffer.
type Row = [u64; 16];

#[kernel]
#[allow(clippy::too_many_arguments, reason = "that is what is tested")]
pub fn crowded(
    _: Item,
    a: Row,
    b: Row,
    c: Row,
    d: Row,
    e: Row,
    f: Row,
    g: Row,
    h: Row,
    sum: &mut u64,
) {
    *sum = [a, b, c, d, e, f, g, h].as_flattened().iter().sum();
}

#[test]
fn too_many_arguments_make_a_kernel_invalid() -> aptus::Result<()> {
    let (queue, row) = (Queue::new(&Device::cpu())?, [1; 16]);
    let mut sum = queue.zeroed(1)?;
    crowded::launch(&queue, 1, row, row, row, row, row, row, row, row, &mut sum)?;
    assert_eq!(sum.to_vec()?, [128]);
    for device in crate::support::opencl_devices() {
        let error = crowded::id().check(&device).unwrap_err();
        let missing = &error.refusal().unwrap().missing[0].value;
        assert!(
            matches!(
                missing,
                aptus::Missing::ArgumentSize {
                    bytes: 1025..,
                    max: 1024
                }
            ),
            "{error}"
        );
    }
    Ok(())
}
