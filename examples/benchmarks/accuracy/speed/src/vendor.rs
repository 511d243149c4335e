//! The same kernels for DPC++ and nvcc, with their default floating-point options.

use std::path::PathBuf;

use aptus::{Architecture, MathFunction};
use aptus_harness::{Compiler, Product, Result};
use aptus_math_speed::{CALLS, STEP};

pub fn kernel_name(function: MathFunction, bits: usize) -> String {
    format!("sum_{function}_f{bits}")
}

/// The line of C++ that defines a kernel.
pub fn kernel(function: MathFunction, bits: usize) -> String {
    use MathFunction::*;
    let call = match function {
        Fdiv => "y / x".to_owned(),
        Atan2 | Pow | Hypot => format!("SCOPE::{function}(x, y)"),
        _ => format!("SCOPE::{function}(x)"),
    };
    let float = if bits == 32 { "float" } else { "double" };
    format!("MATH({}, {float}, {call})\n", kernel_name(function, bits))
}

/// The name of the vendor's compiler, and the library that it makes of `kernels` if it is installed.
pub fn build(architecture: Architecture, kernels: &str) -> Result<(&'static str, Option<PathBuf>)> {
    let (name, compiler, runtime) = match architecture {
        Architecture::Sm(sm) => (
            "nvcc",
            Compiler::nvcc(sm),
            include_str!("../../../bench/peers/shim/cuda.h"),
        ),
        _ => (
            "DPC++",
            Compiler::dpcpp(),
            include_str!("../../../bench/peers/shim/sycl.h"),
        ),
    };
    let macros = include_str!("../peers/sum.h");
    let source = format!(
        "{runtime}#define CALLS {CALLS}\n#define STEP {}\n{macros}{kernels}",
        f64::from(STEP)
    );
    Ok((name, compiler.build(&source, Product::Library)?))
}
