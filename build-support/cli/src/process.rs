//! The programs that commands start.

use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};

/// A run of `default`, or of the program that the environment `variable` names.
pub(crate) fn program(variable: &str, default: &str) -> Command {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty());
    Command::new(named.unwrap_or(default.into()))
}

/// What a program prints. Its errors go straight to the user.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start `{name}`"))?;
    ensure!(
        output.status.success(),
        "`{name}` failed ({})",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
