//! Shows the compiler's errors and warnings as the host's rustc shows its own, whose error stream this process has.

use crate::rustc_options;
use aptus_compiler::{Message, PassTime};
use serde_json::json;

/// `options` are rustc's.
pub(crate) fn show(messages: &[Message], options: &[String]) {
    let hides_warnings = rustc_options::last(options, "--cap-lints=") == Some("allow");
    for message in messages
        .iter()
        .filter(|message| message.is_error || !hides_warnings)
    {
        match rustc_options::last(options, "--error-format=") {
            Some("json") => eprintln!("{}", to_json(message)),
            _ => eprintln!("{}\n", message.drawn),
        }
    }
}

/// Prints a table of `times`, if there are any.
pub(crate) fn show_times(times: &[PassTime], crate_name: &str) {
    let rows = times.iter().map(
        |PassTime {
             stage,
             pass,
             runs,
             total,
         }| {
            format!(
                "{:10.1} {runs:6}  {stage:12} {pass}\n",
                total.as_secs_f64() * 1e3
            )
        },
    );
    if !times.is_empty() {
        let heading = format!("{:>10} {:>6}  {:12} pass", "ms", "runs", "stage");
        eprintln!(
            "the passes for `{crate_name}`, over all threads:\n{heading}\n{}",
            String::from_iter(rows)
        );
    }
}

/// The form is in "JSON Output" in the rustc book. Cargo prints the drawn text, and an editor marks the span.
fn to_json(message: &Message) -> serde_json::Value {
    let spans = message.span.iter().map(|span| {
        json!({
            "file_name": span.file.to_string_lossy(),
            "byte_start": span.bytes.start,
            "byte_end": span.bytes.end,
            "line_start": span.line,
            "line_end": span.line,
            "column_start": span.columns.start,
            "column_end": span.columns.end,
            "is_primary": true,
            "text": [],
            "label": null,
            "suggested_replacement": null,
            "suggestion_applicability": null,
            "expansion": null,
        })
    });
    json!({
        "$message_type": "diagnostic",
        "message": message.title,
        "code": null,
        "level": if message.is_error { "error" } else { "warning" },
        "spans": Vec::from_iter(spans),
        "children": [],
        "rendered": format!("{}\n\n", message.drawn),
    })
}
