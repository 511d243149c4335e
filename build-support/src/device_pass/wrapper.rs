//! The rustc wrapper of the nested Cargo build. The build helper compiles this file alone, as a program.
//!
//! It does for each dependency what `RUSTFLAGS` cannot, since that is the same for all of them.

use std::env;
use std::process::{Command, ExitCode};

/// The options of Cargo's profiles that the device pass replaces with its own.
const REPLACED: &[&str] = &[
    "codegen-units",
    "debug-assertions",
    "debuginfo",
    "embed-bitcode",
    "incremental",
    "linker-plugin-lto",
    "lto",
    "opt-level",
    "overflow-checks",
    "panic",
    "prefer-dynamic",
    "split-debuginfo",
    "strip",
];

fn main() -> std::io::Result<ExitCode> {
    let mut arguments = env::args().skip(1);
    let rustc = arguments.next().unwrap_or_default();
    let mut arguments: Vec<_> = arguments.collect();
    let has = |prefix| {
        arguments
            .iter()
            .any(|argument| argument.starts_with(prefix))
    };
    // Without a crate name, this is Cargo's question about the target, or a build script's probe.
    if has("--target") && env::var_os("CARGO_CRATE_NAME").is_some() {
        let from_path = !has("--cap-lints");
        arguments = for_device(&arguments);
        if env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
            // The stub has no code. The build helper wants only the options that Cargo gives it.
            let file = env::var_os("APTUS_STUB_ARGUMENTS").unwrap_or_default();
            return std::fs::write(file, arguments.join("\0")).map(|()| ExitCode::SUCCESS);
        }
        arguments.extend(remappings(from_path));
    }
    if env::var_os("CARGO_PKG_NAME") == Some("aptus-build".into()) {
        for root in arguments
            .iter_mut()
            .filter(|argument| argument.ends_with("lib.rs"))
        {
            root.replace_range(root.len() - "lib.rs".len().., "stand_in.rs");
        }
    }
    // Cargo asks for the `cfg`s through here too, so this one removes the dependencies of `aptus-build`.
    let status = Command::new(rustc)
        .args(arguments)
        .arg("--cfg=aptus_nested")
        .status()?;
    Ok(if status.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn for_device(arguments: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let (mut optimised, mut assertions, mut overflow_checks) = (false, None, None);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            // A `cdylib` beside the rlib would be linked, which bitcode cannot be.
            "--crate-type" | "--cap-lints" => drop(arguments.next()),
            // Cargo writes these as two arguments, and the build helper its own as one.
            "-C" => {
                let option = arguments.next().map_or("", String::as_str);
                let (name, value) = option.split_once('=').unwrap_or((option, ""));
                match name {
                    "opt-level" => optimised = value != "0",
                    "debug-assertions" => assertions = Some(value),
                    "overflow-checks" => overflow_checks = Some(value),
                    _ => {}
                }
                if !REPLACED.contains(&name) {
                    kept.push(format!("-C{option}"));
                }
            }
            _ => kept.push(argument.clone()),
        }
    }
    // Cargo leaves out what the optimisation level implies, and that level is about to change.
    let assertions = assertions.unwrap_or(if optimised { "off" } else { "on" });
    let first = [
        "--crate-type=lib".to_owned(),
        "--cap-lints=allow".to_owned(),
        format!("-Cdebug-assertions={assertions}"),
        format!(
            "-Coverflow-checks={}",
            overflow_checks.unwrap_or(assertions)
        ),
    ];
    first.into_iter().chain(kept).collect()
}

/// Names files after their package, so that nothing depends on where it is checked out.
fn remappings(from_path: bool) -> impl Iterator<Item = String> {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut label = variable("CARGO_PKG_NAME");
    if !from_path {
        label = format!("{label}-{}", variable("CARGO_PKG_VERSION"));
    }
    [("CARGO_MANIFEST_DIR", ""), ("OUT_DIR", "/out")]
        .into_iter()
        .filter_map(move |(name, suffix)| {
            let folder = env::var(name).ok()?;
            Some(format!("--remap-path-prefix={folder}={label}{suffix}"))
        })
}

#[test]
fn checks_follow_the_profile_whatever_its_level() {
    let rewritten = |line: &str| {
        for_device(&line.split(' ').map(String::from).collect::<Vec<_>>())[2..].join(" ")
    };
    assert_eq!(
        rewritten("-C opt-level=3 -C lto -C metadata=a"),
        "-Cdebug-assertions=off -Coverflow-checks=off -Cmetadata=a"
    );
    assert_eq!(
        rewritten("-C opt-level=1 -C debug-assertions=on"),
        "-Cdebug-assertions=on -Coverflow-checks=on"
    );
    assert_eq!(
        rewritten("-C overflow-checks=off --crate-type cdylib"),
        "-Cdebug-assertions=on -Coverflow-checks=off"
    );
}
