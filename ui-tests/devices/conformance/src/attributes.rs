//! Attributes work wherever, and however, people write them.

#![forbid(unsafe_code)]

use crate::assert_elements;
use aptus::{Aspects, Result, prelude::*};

cases! {
    renamed_and_inside_macros_and_functions(Fp64),
    one_name_in_several_blocks,
    the_constants_agree_with_the_device,
}

struct Doubler;

impl Doubler {
    #[device_has(NEEDED, fp64)]
    #[device_has(fp64)]
    const fn apply(&self, x: u32) -> u32 {
        #![allow(clippy::unused_self)]
        2 * x
    }
}

const NEEDED: Aspect = Aspect::Fp64;

fn renamed_and_inside_macros_and_functions(queue: &Queue) -> Result<()> {
    use aptus::{Item as Work, kernel as compute, reqd_work_group_size as groups_of};
    const SIDE: usize = 4;

    macro_rules! define {
        ($(#[$attribute:meta])* $name:ident, $size:expr, $out:ident: $ty:ty, $body:block) => {
            $(#[$attribute])*
            #[compute]
            #[groups_of($size * 2)]
            fn $name(_: Work, mut queue: u32, range: u32, $out: $ty, _: [u8; $size * 2]) {
                queue += range + ($size * 2 - 10) as u32;
                *$out = queue;
                $body
            }
        };
    }
    define!(#[groups_of(10)] #[fp_accuracy(low)] r#loop, SIDE + 1, out: &mut u32, { *out = Doubler.apply(*out) });

    assert_eq!(
        r#loop::requirements().work_group_size().unwrap().as_slice(),
        [10]
    );
    assert_eq!(r#loop::requirements().aspects(), Aspects::of(&[NEEDED]));
    let mut out = queue.zeroed(3)?;
    r#loop::launch(queue, 3, 20, 1, &mut out, [0; 10])?;
    assert_elements(&out, [42; 3])
}

fn one_name_in_several_blocks(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed(1)?;
    macro_rules! append {
        ($($digit:literal)*) => {$({
            #[kernel]
            fn append(_: Item, out: &mut u32) {
                *out = *out * 10 + $digit;
            }
            append::launch(queue, 1, &mut out)?;
        })*};
    }
    append!(4 2);
    assert_elements(&out, [42])
}

const fn constants() -> [u8; 4] {
    [
        any_device_has!(fp64) as u8,
        all_devices_have!(fp64) as u8,
        any_device_has!(cpu) as u8,
        all_devices_have!(cpu, gpu) as u8,
    ]
}

#[kernel]
fn read_constants(_: Item, out: &mut [u8; 4]) {
    *out = constants();
}

fn the_constants_agree_with_the_device(queue: &Queue) -> Result<()> {
    let [any_fp64, all_fp64, any_cpu, all_both] = constants().map(|answer| answer == 1);
    let has = |aspect| queue.device().has(aspect);
    assert!(if has(Aspect::Fp64) {
        any_fp64
    } else {
        !all_fp64
    });
    assert!((any_cpu || !has(Aspect::Cpu)) && !all_both);
    let mut out = queue.zeroed::<u8>(4)?;
    read_constants::launch(queue, 1, &mut out)?;
    assert_elements(&out, constants())
}
