//! Keeps what the build helper says of this crate's kernels, for the tests to read.

use aptus_build::{Build, ErrorKind};
use std::path::Path;
use std::{env, fs};

fn main() {
    // SAFETY: there is no other thread yet. The tests are about the default targets.
    unsafe { env::remove_var("APTUS_TARGETS") };
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=../aspects/helpers/src");
    println!("cargo::rerun-if-changed=../../macros/src");
    println!("cargo::rerun-if-changed=../../runtime-stub/src");
    println!("cargo::rerun-if-env-changed=APTUS_SKIP_DEVICE_PASS");
    let out = env::var_os("OUT_DIR").unwrap();
    for (file, strict) in [("default.txt", false), ("strict.txt", true)] {
        let said = match Build::new().strict(strict).try_compile() {
            Err(error) if error.kind() == ErrorKind::Kernel => error.to_string(),
            other => format!("expected errors in the kernels, and got {other:?}"),
        };
        fs::write(Path::new(&out).join(file), said).unwrap();
    }
}
