//! Why a pass or a pipeline stops.

use crate::diagnostic::{Diagnostic, render};
use aptus_core::fitness::Missing;
use aptus_llvm::LlvmError;
use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) enum Error {
    /// The user's code breaks a rule. At least one of these is an error.
    Diagnostics(Vec<Diagnostic>),
    /// The kernel is over a limit of one target. That makes it invalid there, and is no error of the build.
    Lacks(Missing),
    /// The kernel does something that one target cannot. The text completes "the kernel ...".
    Unsupported(String),
    /// A file, a tool, LLVM or the compiler itself failed.
    Failed(String),
}

impl From<LlvmError> for Error {
    fn from(error: LlvmError) -> Self {
        Self::Failed(format!("LLVM failed: {error}"))
    }
}

impl From<aptus_system::Error> for Error {
    fn from(error: aptus_system::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Diagnostics(all) => (render(all.clone(), &[]).iter())
                .try_for_each(|message| writeln!(f, "{}\n", message.drawn)),
            Self::Lacks(missing) => write!(f, "the target lacks {missing}"),
            Self::Unsupported(what) => write!(f, "the kernel {what}"),
            Self::Failed(message) => f.write_str(message),
        }
    }
}
