//! Why a build, or the reading of a file, failed.

use std::fmt;

/// A failure, with a message that names the cause and the mend.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a variable or a manifest is wrong.
    Configuration,
    /// A file could not be read or written.
    Io,
    /// A file is not in the expected format, or is damaged.
    Format,
    /// LLVM or an outside tool is missing or failed.
    Tool,
    /// A crate with kernels does not compile in the device pass.
    Kernel,
    /// An object file holds kernels that no image accompanies.
    Unaccompanied,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl ErrorKind {
    #[doc(hidden)]
    pub fn with(self, message: impl fmt::Display) -> Error {
        Error {
            kind: self,
            message: message.to_string(),
        }
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn help(self, mend: impl fmt::Display) -> Self {
        self.kind.with(format_args!("{self}\nhelp: {mend}"))
    }

    #[doc(hidden)]
    #[doc(hidden)]
    pub fn within(self, context: impl fmt::Display) -> Self {
        self.kind.with(format_args!("{context}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.trim_end())
    }
}

impl std::error::Error for Error {}
