//! The crate root that replaces `lib.rs` inside a device pass, where a dependency has kernels of its own.
//!
//! The host's build compiles that dependency's kernels. Here its build.rs only has to compile and give the macros
//! their constants, so the compiler and all that it depends on are left out.

mod builder;
mod error;

pub use builder::{Build, Split, compile};
pub use error::{Error, ErrorKind};

fn run(build: &Build) -> Result<(), Error> {
    let variable = |name| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.trim().is_empty())
    };
    println!("cargo:rerun-if-env-changed={}", builder::TARGETS_VARIABLE);
    let table = variable(builder::TABLE_VARIABLE).unwrap_or_default();
    let rows = build
        .target_names(variable(builder::TARGETS_VARIABLE))
        .into_iter()
        .map(|name| {
            table
                .lines()
                .find_map(|line| match line.split(';').collect::<Vec<_>>()[..] {
                    [known, possible, certain] if known.eq_ignore_ascii_case(&name) => {
                        Some((possible, certain))
                    }
                    _ => None,
                })
        });
    // Nothing here can read a file of targets. Without the constants, a use of them fails to compile.
    let Some(rows) = rows
        .collect::<Option<Vec<_>>>()
        .filter(|_| build.target_files.is_empty())
    else {
        return Ok(());
    };
    let any: Vec<_> = rows.iter().flat_map(|row| row.0.split(", ")).collect();
    let is_certain = |aspect: &&str| {
        rows.iter()
            .all(|row| row.1.split(", ").any(|has| has == *aspect))
    };
    let all: Vec<_> = any.iter().copied().filter(is_certain).collect();
    println!(
        "cargo:rustc-env={}={}",
        builder::ANY_VARIABLE,
        any.join(",")
    );
    println!(
        "cargo:rustc-env={}={}",
        builder::ALL_VARIABLE,
        all.join(",")
    );
    Ok(())
}
