//! What the build helper tells the macros about the device code of each crate in a package.
//!
//! [`VARIABLE`] names a folder. It holds a folder named after the package, with an [`Index`] file for each crate.

use std::collections::HashMap;
use std::fmt;

/// The variable that the build helper sets for rustc.
pub const VARIABLE: &str = "APTUS_INDEX";

/// The variable by which a user asks for a build that only checks or documents.
pub const SKIP_VARIABLE: &str = "APTUS_SKIP_DEVICE_PASS";

/// The file for every crate that has none of its own.
pub const OTHER_CRATES: &str = "other";

/// The kinds of crate that a macro can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A library.
    Library,
    /// A binary or an example.
    Program,
    /// An integration test or a benchmark.
    Test,
}

/// The name of a crate's file. With `unit_tests`, that of a library or program compiled with `cfg(test)`.
pub fn file_name(role: Role, crate_name: &str, unit_tests: bool) -> String {
    let role = match role {
        Role::Library => "lib",
        Role::Program => "bin",
        Role::Test => "test",
    };
    let suffix = if unit_tests { "-tests" } else { "" };
    format!("{role}-{crate_name}{suffix}")
}

/// The state of one crate's device code. Each text completes "kernel `name` has no device code: ...".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Index {
    /// There is a bundle.
    Linked {
        /// See [`SYMBOL_PREFIX`](crate::host::SYMBOL_PREFIX).
        stamp: String,
        /// Why a kernel may be absent, and the mend.
        absence: String,
        /// The id and [`layout`](crate::host::layout) of each instance, by the kernel's name, which follows the last slash of an id.
        kernels: HashMap<String, Vec<(String, u64)>>,
    },
    /// There is none, and each kernel is an error.
    Refused(String),
    /// There is none, but rustc's own errors come first, and a crate that is only checked passes.
    /// Lines after the first are shown once.
    Deferred(String),
}

impl Index {
    /// `kernels` gives each id and layout.
    pub fn linked<'a>(
        stamp: &str,
        absence: &str,
        kernels: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (id, layout) in kernels {
            let name = id.rsplit('/').next().unwrap_or(id);
            (by_name.entry(name.to_owned()).or_default()).push((id.to_owned(), layout));
        }
        Self::Linked {
            stamp: stamp.to_owned(),
            absence: absence.to_owned(),
            kernels: by_name,
        }
    }

    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('\n')? {
            ("refused", reason) => Some(Self::Refused(reason.to_owned())),
            ("deferred", reason) => Some(Self::Deferred(reason.to_owned())),
            ("linked", rest) => {
                let mut fields = rest.split_terminator('\0');
                let (stamp, absence) = (fields.next()?, fields.next()?);
                let kernels = fields.map(|field| {
                    let (layout, id) = field.split_once(' ')?;
                    Some((id, layout.parse().ok()?))
                });
                Some(Self::linked(
                    stamp,
                    absence,
                    kernels.collect::<Option<Vec<_>>>()?,
                ))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => write!(f, "refused\n{reason}"),
            Self::Deferred(reason) => write!(f, "deferred\n{reason}"),
            Self::Linked {
                stamp,
                absence,
                kernels,
            } => {
                // An id may hold a line break.
                write!(f, "linked\n{stamp}\0{absence}\0")?;
                for (id, layout) in kernels.values().flatten() {
                    write!(f, "{layout} {id}\0")?;
                }
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_round_trips() {
        for index in [
            Index::linked(
                "0f",
                "why",
                [("a.1.2/k", 7), ("b.1.2/k", 8), ("a.3.2/é", u64::MAX)],
            ),
            Index::Refused("no".to_owned()),
            Index::Deferred("first\nsecond\n".to_owned()),
        ] {
            assert_eq!(Index::parse(&index.to_string()), Some(index));
        }
    }
}
