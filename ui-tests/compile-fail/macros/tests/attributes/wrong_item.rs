use aptus::prelude::*;

#[device_has(fp64)]
struct NotAFunction;

#[uses_aspects(fp64)]
const NOT_A_TYPE: u32 = 0;

#[reqd_work_group_size(64)]
mod not_a_kernel {}

trait Declared {
    #[device_has(fp64)]
    fn no_body(&self);
}

fn main() {}
