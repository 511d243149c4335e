//! True results, from the system's MPFR. GCC depends on that library, so most machines have it.

use std::ffi::{c_int, c_long, c_void};
use std::mem::MaybeUninit;

use aptus::MathFunction;
use libloading::Library;

use crate::is_binary;
use crate::real::{Exact, unit};

const LIBRARY: &str = "libmpfr.so.6";
const PRECISION: c_long = 80;
const TOWARDS_ZERO: c_int = 1;

/// `mpfr_t`.
#[repr(C)]
struct Number {
    precision: c_long,
    sign: c_int,
    exponent: c_long,
    limbs: *mut c_void,
}

type Init = unsafe extern "C" fn(*mut Number, c_long);
type Clear = unsafe extern "C" fn(*mut Number);
type Set = unsafe extern "C" fn(*mut Number, f64, c_int) -> c_int;
type Get = unsafe extern "C" fn(*const Number, c_int) -> f64;
type WithDouble = unsafe extern "C" fn(*mut Number, *const Number, f64, c_int) -> c_int;
type Unary = unsafe extern "C" fn(*mut Number, *const Number, c_int) -> c_int;
type Binary = unsafe extern "C" fn(*mut Number, *const Number, *const Number, c_int) -> c_int;

pub struct Mpfr(Library);

impl Mpfr {
    pub fn load() -> Result<Self, libloading::Error> {
        // SAFETY: loading MPFR runs no code that has preconditions.
        unsafe { Library::new(LIBRARY) }.map(Self)
    }

    /// # Safety
    ///
    /// `F` must be the type of `mpfr_<name>`.
    unsafe fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the caller vouches for the type.
        *unsafe { self.0.get(format!("mpfr_{name}").as_bytes()) }.expect("MPFR 4 has the function")
    }

    /// The true result for each pair of arguments.
    pub fn evaluate(&self, function: MathFunction, arguments: &[[f64; 2]]) -> Vec<Exact> {
        let name = match function {
            MathFunction::Fdiv => "div",
            MathFunction::Rsqrt => "rec_sqrt",
            _ => function.name(),
        };
        let mut storage = [const { MaybeUninit::<Number>::uninit() }; 3];
        let [x, y, result] = storage.each_mut().map(|number| number.as_mut_ptr());
        // SAFETY: the types are those of mpfr.h, and each number is initialised first and cleared last.
        unsafe {
            let (set, get): (Set, Get) = (self.function("set_d"), self.function("get_d"));
            let [subtract, divide] =
                ["sub_d", "div_d"].map(|name| self.function::<WithDouble>(name));
            let binary = is_binary(function).then(|| self.function::<Binary>(name));
            let unary = (!is_binary(function)).then(|| self.function::<Unary>(name));
            for number in [x, y, result] {
                self.function::<Init>("init2")(number, PRECISION);
            }
            let exact = arguments.iter().map(|&[first, second]| {
                set(x, first, TOWARDS_ZERO);
                set(y, second, TOWARDS_ZERO);
                let unary = unary.map(|unary| unary(result, x, TOWARDS_ZERO));
                let inexact = unary.or(binary.map(|binary| binary(result, x, y, TOWARDS_ZERO)));
                let mut leading = get(result, TOWARDS_ZERO);
                if function == MathFunction::Rsqrt && first == 0.0 {
                    // IEEE 754 keeps the sign of the zero, and MPFR does not.
                    leading = leading.copysign(first);
                }
                subtract(result, result, leading, TOWARDS_ZERO);
                divide(result, result, unit::<f64>(leading), TOWARDS_ZERO);
                let least = if inexact == Some(0) { 0.0 } else { 1e-9 };
                let rest = get(result, TOWARDS_ZERO).abs().max(least).min(1.0);
                let rest = if leading.is_finite() { rest } else { 0.0 };
                Exact { leading, rest }
            });
            let exact = exact.collect();
            for number in [x, y, result] {
                self.function::<Clear>("clear")(number);
            }
            exact
        }
    }
}
