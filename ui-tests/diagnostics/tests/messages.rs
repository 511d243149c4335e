//! Compares what the build helper said with the comments in `src/`.

use std::fs;
use std::path::Path;

const DEFAULT: &str = include_str!(concat!(env!("OUT_DIR"), "/default.txt"));
const STRICT: &str = include_str!(concat!(env!("OUT_DIR"), "/strict.txt"));
const FOLDER: &str = "ui-tests/diagnostics/src";

/// A message that starts with its level, and the `file:line` that it points at.
type Message = (String, String);

fn said(output: &str) -> Vec<Message> {
    let lines: Vec<_> = output.lines().collect();
    let located = |pair: &[&str]| {
        let (place, _column) = pair[1].trim().strip_prefix("--> ")?.rsplit_once(':')?;
        Some((pair[0].to_owned(), place.to_owned()))
    };
    lines.windows(2).filter_map(located).collect()
}

fn expected() -> Vec<Message> {
    let mut messages = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let file = file.unwrap();
        for (index, line) in fs::read_to_string(file.path()).unwrap().lines().enumerate() {
            if let Some((_, comment)) = line.split_once("//~").filter(|_| !line.starts_with("//!"))
            {
                let number = index + 1 - usize::from(comment.starts_with('^'));
                let place = format!("{FOLDER}/{}:{number}", file.file_name().display());
                messages.push((comment.trim_start_matches(['^', ' ']).to_owned(), place));
            }
        }
    }
    messages
}

fn fits(said: &Message, expected: &Message) -> bool {
    let (level, text) = expected.0.split_once(": ").unwrap();
    said.1 == expected.1 && said.0.starts_with(level) && said.0.contains(text)
}

#[test]
fn each_fault_is_reported_once_at_its_line() {
    let (said, expected) = (said(DEFAULT), expected());
    let mut wrong = Vec::new();
    for message in &expected {
        let count = said.iter().filter(|said| fits(said, message)).count();
        if count == 0 || count > 1 && !message.0.starts_with("note") {
            wrong.push(format!("said {count} times: {message:?}"));
        }
    }
    for message in said.iter().filter(|said| !said.0.starts_with("note")) {
        if !expected.iter().any(|expected| fits(message, expected)) {
            wrong.push(format!("unexpected: {message:?}"));
        }
    }
    assert!(wrong.is_empty(), "{DEFAULT}\n\n{}", wrong.join("\n"));
}

#[test]
fn a_use_in_a_dependency_is_drawn_with_its_source() {
    let error = DEFAULT
        .split("\n\n")
        .find(|error| error.contains("::wave`"))
        .unwrap();
    for part in [
        "#[device_has()]",
        "^^^^^^^^^^^^^^^ `fp64` is not listed",
        "--> libm-",
        "x as f64",
        "help: list `fp64`",
    ] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn a_strict_build_refuses_any_invalid_kernel() {
    let refused = |name: &str| {
        STRICT.contains(&format!(
            "error: kernel `aptus_diagnostics::invalid::{name}` is invalid"
        ))
    };
    assert!(
        refused("for_no_target") && refused("for_one_target"),
        "{STRICT}"
    );
    assert!(!refused("has_a_fallback"), "{STRICT}");
}
