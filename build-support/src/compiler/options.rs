//! The choices that a build makes for a whole crate.

use super::Target;
use crate::Split;
use crate::llvm::Llvm;
use crate::workers::Workers;
use aptus_core::accuracy::{Accuracy, MathFunction};
use aptus_core::spelling::UnknownName;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) struct Options {
    pub(crate) llvm: Llvm,
    /// The Cargo target.
    pub(crate) triple: String,
    /// No two have one name.
    pub(crate) targets: Vec<Target>,
    /// Needed if a target is a cubin.
    pub(crate) ptxas: Option<PathBuf>,
    pub(crate) accuracy: AccuracyChoice,
    pub(crate) split: Split,
    /// Whether a kernel that is invalid on some target fails the build.
    pub(crate) strict: bool,
    /// Whether converting and comparing `f64` is done in software, and so is no use of fp64.
    pub(crate) emulate_fp64_conversions: bool,
    /// Sets this crate's symbols apart from those of any other in a program. It holds no path.
    pub(crate) crate_identity: String,
    /// A folder for compiled code, which no other process is using.
    pub(crate) cache: PathBuf,
    /// Builds of the crate under other features share the cache. This tells them apart, so that each keeps its entries.
    pub(crate) cache_user: String,
    pub(crate) workers: Workers,
}

/// Accuracy levels chosen in one place: for a crate, or by a function's attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct AccuracyChoice {
    blanket: Option<Accuracy>,
    named: BTreeMap<MathFunction, Accuracy>,
}

impl AccuracyChoice {
    /// Adds a setting in DPC++'s syntax: `level`, `level:f,g` or `level:[f,g]`. The last one wins.
    pub(crate) fn add(&mut self, setting: &str) -> Result<(), UnknownName> {
        let (level, functions) = match setting.split_once(':') {
            Some((level, functions)) => (level, Some(functions.trim())),
            None => (setting, None),
        };
        let level = if level.trim().eq_ignore_ascii_case("default") {
            Accuracy::High
        } else {
            level.parse()?
        };
        let Some(functions) = functions else {
            self.set(level, None);
            return Ok(());
        };
        let bracketed = (functions.strip_prefix('[')).and_then(|list| list.strip_suffix(']'));
        let list = bracketed.unwrap_or(functions).trim_end_matches([',', ' ']);
        for function in list.split(',') {
            self.set(level, Some(function.parse()?));
        }
        Ok(())
    }

    pub(crate) fn set(&mut self, level: Accuracy, function: Option<MathFunction>) {
        match function {
            Some(function) => drop(self.named.insert(function, level)),
            None => self.blanket = Some(level),
        }
    }

    /// A level that names the function beats the blanket one.
    pub(crate) fn level_of(&self, function: MathFunction) -> Option<Accuracy> {
        self.named.get(&function).copied().or(self.blanket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(settings: &[&str]) -> Result<AccuracyChoice, String> {
        let mut choice = AccuracyChoice::default();
        for setting in settings {
            choice.add(setting).map_err(|error| error.to_string())?;
        }
        Ok(choice)
    }

    #[test]
    fn every_spelling_of_a_list_is_the_same() {
        assert_eq!(choice(&["low:sin,cos"]), choice(&[" LOW : [ Sin, cos ]\r"]));
        assert_eq!(choice(&["low:sin,cos"]), choice(&["low:sin", "low:cos,"]));
    }

    #[test]
    fn a_named_function_beats_a_blanket_level_in_any_order() {
        let choice = choice(&["low:sin", "cuda", "medium"]).unwrap();
        assert_eq!(choice.level_of(MathFunction::Sin), Some(Accuracy::Low));
        assert_eq!(choice.level_of(MathFunction::Cos), Some(Accuracy::Medium));
    }

    #[test]
    fn a_bad_setting_is_quoted() {
        for (setting, cause) in [
            ("meduim", "did you mean `medium`?"),
            ("low=sin", "unknown accuracy level `low=sin`"),
            ("low:sinf", "unknown math function `sinf`"),
            ("low:[]", "unknown math function ``"),
        ] {
            let error = choice(&[setting]).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
