//! Command lines of rustc, by which the two passes are compared.

use std::collections::BTreeSet;

/// What [`cfgs`] calls the checks. Unlike a user's `cfg`, they change code that never names them.
pub const CHECKS: [&str; 2] = ["debug_assertions", "overflow_checks"];

/// The `arguments`, with one spelling for the options that matter here: `--cfg=a`, `--extern=a`, `-La` and `-Ca-b=c`.
pub fn options(arguments: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let (mut arguments, mut options) = (arguments.into_iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        let mut with_value = |name: &str| {
            let value = arguments.next();
            name.to_owned() + value.as_ref().map_or("", AsRef::as_ref)
        };
        let mut option = match argument.as_ref() {
            name @ ("--cfg" | "--codegen" | "--extern") => with_value(&format!("{name}=")),
            name @ ("-C" | "-L") => with_value(name),
            "-O" => "-Copt-level=3".to_owned(),
            other => other.to_owned(),
        };
        if let Some(rest) = (option.strip_prefix("-C")).or(option.strip_prefix("--codegen=")) {
            let (name, value) = rest.split_once('=').unwrap_or((rest, "on"));
            option = format!("-C{}={value}", name.replace('_', "-"));
        }
        options.push(option);
    }
    options
}

/// What follows `prefix` in each of the [`options`] that has it.
pub fn values<'a>(options: &'a [String], prefix: &'a str) -> impl Iterator<Item = &'a str> {
    (options.iter()).filter_map(move |option| option.strip_prefix(prefix))
}

/// The `cfg`s and [`CHECKS`] that some [`options`] turn on, but for those that are meant to differ between the passes.
pub fn cfgs(options: &[String]) -> BTreeSet<String> {
    let last = |prefix| values(options, prefix).last();
    let switch = |prefix| last(prefix).map(|value| ["on", "true", "y", "yes"].contains(&value));
    let assertions = switch("-Cdebug-assertions=")
        .unwrap_or_else(|| last("-Copt-level=").is_none_or(|level| level == "0"));
    let overflow_checks = switch("-Coverflow-checks=").unwrap_or(assertions);
    let checks = (CHECKS.into_iter().zip([assertions, overflow_checks]))
        .filter_map(|(name, is_on)| is_on.then_some(name));
    (values(options, "--cfg=").filter(|cfg| !["aptus_device", "test"].contains(cfg)))
        .chain(checks)
        .map(str::to_owned)
        .collect()
}

#[test]
fn cfgs_are_read_in_every_spelling() {
    for (line, expected) in [
        ("--cfg b --cfg=a=\"_\" --cfg test -O", "a=\"_\" b"),
        (
            "-C opt-level=3 -Copt-level=0",
            "debug_assertions overflow_checks",
        ),
        ("--codegen debug_assertions=n", ""),
        ("-O --codegen=overflow-checks", "overflow_checks"),
        ("-C overflow-checks=off", "debug_assertions"),
    ] {
        let found = Vec::from_iter(cfgs(&options(line.split(' '))));
        assert_eq!(found.join(" "), expected, "in `{line}`");
    }
}
