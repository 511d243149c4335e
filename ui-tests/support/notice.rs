//! The notice of a skipped test. The suites that use Rust's own harness share this file.

use std::io::Write;

/// Writes past the test harness, which would hide the notice.
pub fn skip(reason: &str) {
    let test = std::thread::current();
    writeln!(
        std::io::stderr(),
        "SKIPPED {}: {reason}",
        test.name().unwrap_or_default()
    )
    .expect("stderr is open");
}
