//! Compares what the build says of the kernels in `ui-tests/compile-fail/diagnostics` with the comments there.

use crate::project::{Project, repository};
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

/// What Cargo prints with the default settings, with the strict policy, and as JSON.
static OUTPUTS: LazyLock<[String; 3]> = LazyLock::new(|| {
    let helpers = repository().join("ui-tests/builds/aspects/helpers");
    let project = Project::new(
        "aptus-diagnostics",
        &format!("libm = '0.2'\naptus-aspects-helpers.path = {helpers:?}"),
    );
    for file in sources() {
        project.write(
            &format!("src/{}", file.file_name().unwrap().display()),
            fs::read(&file).unwrap(),
        );
    }
    let check = |arguments| project.cargo(arguments).fails().text();
    let (default, json) = (check("check"), check("check --message-format=json"));
    project.build(".strict(true)");
    [default, check("check"), json]
});

fn sources() -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(repository().join("ui-tests/compile-fail/diagnostics/src")).unwrap();
    files.map(|file| file.unwrap().path())
}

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
    for file in sources() {
        for (index, line) in fs::read_to_string(&file).unwrap().lines().enumerate() {
            if let Some((_, comment)) = line.split_once("//~").filter(|_| !line.starts_with("//!"))
            {
                let number = index + 1 - usize::from(comment.starts_with('^'));
                let place = format!("src/{}:{number}", file.file_name().unwrap().display());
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
    let [output, ..] = &*OUTPUTS;
    let (mut said, expected) = (said(output), expected());
    said.retain(|said| said.0 != "error: the kernels of this crate have errors");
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
    assert!(wrong.is_empty(), "{output}\n\n{}", wrong.join("\n"));
}

#[test]
fn a_use_in_a_dependency_is_drawn_with_its_source() {
    let error = OUTPUTS[0]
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
    let [_, output, _] = &*OUTPUTS;
    let refused = |name: &str| {
        output.contains(&format!(
            "error: kernel `aptus_diagnostics::invalid::{name}` is invalid"
        ))
    };
    assert!(
        refused("for_no_target") && refused("for_one_target"),
        "{output}"
    );
    assert!(!refused("has_a_fallback"), "{output}");
}

#[test]
fn an_editor_is_told_where_each_error_is() {
    let lines = OUTPUTS[2]
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    let mut messages = lines.map(|line: serde_json::Value| line["message"].clone());
    let error = (messages.find(|message| {
        message["message"]
            .as_str()
            .is_some_and(|title| title.contains("::wave`"))
    }))
    .unwrap();
    let span = &error["spans"][0];
    let source = fs::read_to_string(span["file_name"].as_str().unwrap()).unwrap();
    let [start, end, line] =
        ["byte_start", "byte_end", "line_start"].map(|key| span[key].as_u64().unwrap() as usize);
    assert_eq!(error["level"], "error");
    assert!(
        start < end
            && source
                .lines()
                .nth(line - 1)
                .unwrap()
                .contains(&source[start..end])
    );
    assert!(
        error["rendered"]
            .as_str()
            .unwrap()
            .contains(&format!("src/device_has.rs:{line}:"))
    );
}
