//! Has the build helper make the device code of this crate. [`aptus_core::replay`] says how.

use crate::invocation::ARGUMENTS;
use aptus_core::replay::{self, DeviceCode, Reply};
use aptus_core::stored::Stored;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{borrow::Cow, env};

const NO_BUILD_SCRIPT: &str = "this package's build.rs does not compile kernels. Add `aptus-build` to \
    [build-dependencies], and call `aptus_build::compile()` in the `main` of build.rs";

const NOT_BY_CARGO: &str = "only a crate that Cargo compiles can have any. Mark a doctest that defines a \
    kernel `no_run`, or launch a kernel of the library from it";

pub(crate) fn reply() -> Cow<'static, Reply> {
    // An editor keeps the macros loaded for many crates, but it never gets as far as this.
    static REPLY: LazyLock<Reply> = LazyLock::new(|| {
        let helper = helper().unwrap_or_default();
        ask(&helper).unwrap_or_else(|error| {
            let message = format!("the build helper `{}` failed: {error}", helper.display());
            DeviceCode::Failed(message).into()
        })
    });
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let without_code = |code: DeviceCode| Cow::Owned(code.into());
    if is_set("UNSTABLE_RUSTDOC_TEST_PATH") {
        return without_code(DeviceCode::Deferred(NOT_BY_CARGO.to_owned()));
    }
    match helper() {
        Some(_) if is_compiled_by_cargo() => Cow::Borrowed(&REPLY),
        Some(_) => without_code(DeviceCode::Deferred(NOT_BY_CARGO.to_owned())),
        None if is_set(replay::SKIP_VARIABLE) => {
            without_code(DeviceCode::Deferred(NO_BUILD_SCRIPT.to_owned()))
        }
        None => without_code(DeviceCode::Refused(NO_BUILD_SCRIPT.to_owned())),
    }
}

fn helper() -> Option<PathBuf> {
    let folder = env::var_os(replay::FOLDER_VARIABLE)?;
    let helper = replay::helper(folder.as_ref(), &env::var("CARGO_PKG_NAME").ok()?);
    helper.exists().then_some(helper)
}

/// Editors and rustdoc expand macros too, and need no code.
fn is_compiled_by_cargo() -> bool {
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    program.file_stem() != Some("rustdoc".as_ref())
        && (ARGUMENTS.iter()).any(|argument| argument.starts_with("metadata="))
}

/// The helper writes its diagnostics where rustc writes its own.
fn ask(helper: &Path) -> io::Result<Reply> {
    let mut child = Command::new(helper)
        .env(replay::REQUEST_VARIABLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = child.stdin.take().expect("its input is a pipe");
    input.write_all(&ARGUMENTS.to_bytes())?;
    drop(input);
    let output = child.wait_with_output()?;
    Reply::from_bytes(&output.stdout).ok_or_else(|| io::Error::other(output.status.to_string()))
}
