//! A library with attributes and no kernels, for other crates' kernels to call.

use aptus::prelude::*;

pub fn third(x: f32) -> f32 {
    (f64::from(x) / 3.0) as f32
}

#[device_has(atomic64)]
pub fn declared(x: f32) -> f32 {
    x + 1.0
}

#[uses_aspects(fp16)]
#[derive(Clone, Copy)]
pub struct Packed<T>(pub T);

impl<T: Copy> Packed<T> {
    pub fn get(&self) -> T {
        self.0
    }
}

pub fn boxed(x: u32) -> Box<u32> {
    Box::new(x)
}
