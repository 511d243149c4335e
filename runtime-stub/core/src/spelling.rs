//! Names as people type them, and the nearest name for a typo.

use std::fmt;

/// Declares a field-less enum whose variants have a stable name, used in source, messages and records.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident ($noun:literal) { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        pub enum $name {
            $(
                #[doc = concat!("`", $text, "`")]
                #[doc = ""]
                $(#[$doc])*
                #[cfg_attr(feature = "serde", serde(rename = $text))]
                $variant,
            )*
        }

        impl $name {
            /// Every value, in the order of declaration.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The name used in attributes, messages and stored records.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The inverse of `as u64`.
            pub fn from_index(index: u64) -> Option<Self> {
                Self::ALL.get(usize::try_from(index).ok()?).copied()
            }
        }

        $crate::stored::stored_as!($name, String, Self::to_string, |name| name.parse().ok());

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::spelling::UnknownName;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|value| value.name().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    Self::Err::new($noun, text, Self::ALL.iter().map(|value| value.name()))
                })
            }
        }
    };
}
pub(crate) use named_enum;

/// A name that is none of the known ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    noun: &'static str,
    given: String,
    known: Vec<String>,
}

impl UnknownName {
    /// `noun` says what was being named, as in "unknown aspect".
    pub fn new<'a>(
        noun: &'static str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            noun,
            given: given.trim().to_owned(),
            known: known.into_iter().map(str::to_owned).collect(),
        }
    }

    /// The known name that the given one is likely a typo of.
    pub fn nearest(&self) -> Option<&str> {
        let given = self.given.to_lowercase();
        let tolerance = (given.len() / 3).max(1) + 1;
        self.known
            .iter()
            .filter(|name| name.len().abs_diff(given.len()) <= tolerance)
            // One letter apart, but whoever asks for a GPU has not mistyped.
            .filter(|name| !(given == "gpu" && *name == "cpu"))
            .map(|name| (strsim::osa_distance(&given, name), name.as_str()))
            .filter(|&(distance, _)| distance <= tolerance && distance < given.len())
            .min_by_key(|&(distance, _)| distance)
            .map(|(_, name)| name)
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown {} `{}`; ", self.noun, self.given.escape_debug())?;
        match self.nearest() {
            Some(name) => write!(f, "did you mean `{name}`?"),
            None => write!(f, "expected one of {}", self.known.join(", ")),
        }
    }
}

impl std::error::Error for UnknownName {}

#[cfg(test)]
mod tests {
    use crate::aspect::Aspect;

    #[test]
    fn case_and_spaces_do_not_matter() {
        assert_eq!(" FP64\r\n".parse(), Ok(Aspect::Fp64));
    }

    #[test]
    fn a_typo_gets_the_nearest_name() {
        let error = "atomc64".parse::<Aspect>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "unknown aspect `atomc64`; did you mean `atomic64`?"
        );
    }

    #[test]
    fn the_cpu_is_not_offered_for_a_gpu() {
        let error = super::UnknownName::new("back end", "GPU", ["cpu", "cuda"]);
        assert!(error.to_string().ends_with("expected one of cpu, cuda"));
    }

    #[test]
    fn a_stranger_gets_the_list() {
        let error = "teleportation".parse::<Aspect>().unwrap_err();
        assert!(error.to_string().contains("expected one of cpu, gpu"));
    }
}
