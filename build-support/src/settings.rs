//! A [`Build`]'s settings, checked and merged with the environment's.

use crate::compiler::{AccuracyChoice, Target, TargetTable};
use crate::error::{ErrorKind, Result};
use crate::{Build, Split, environment, files, inputs};
use std::path::Path;

const DEFAULT_TARGETS: [&str; 2] = ["cpu", "compute_75"];

/// All that the user chose and that shapes device code.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) targets: Vec<Target>,
    pub(crate) accuracy: AccuracyChoice,
    pub(crate) split: Split,
    pub(crate) strict: bool,
    pub(crate) emulate_fp64_conversions: bool,
}

impl Settings {
    pub(crate) fn of(build: &Build, manifest_dir: &Path) -> Result<Self> {
        let mut accuracy = AccuracyChoice::default();
        for setting in &build.accuracy {
            accuracy.add(setting).map_err(|error| {
                ErrorKind::Configuration
                    .with(format_args!("in `fp_accuracy({setting:?})`: {error}"))
            })?;
        }
        Ok(Self {
            targets: targets(build, manifest_dir)?,
            accuracy,
            split: build.split,
            strict: build.strict,
            emulate_fp64_conversions: build.emulate_fp64_conversions,
        })
    }
}

fn targets(build: &Build, manifest_dir: &Path) -> Result<Vec<Target>> {
    let mut table = TargetTable::default();
    for file in &build.target_files {
        let path = manifest_dir.join(file);
        inputs::source(&path);
        table.extend(&files::read_text(&path)?).map_err(|error| {
            ErrorKind::Configuration.with(format_args!("in `{}`: {error}", path.display()))
        })?;
    }
    let (origin, lists) = match (environment::text_setting("APTUS_TARGETS"), &build.targets) {
        (Some(list), _) => ("`APTUS_TARGETS`", vec![list]),
        (None, Some(lists)) => ("`Build::targets`", lists.clone()),
        (None, None) => (
            "the default targets",
            DEFAULT_TARGETS.map(String::from).into(),
        ),
    };
    let wrong = |problem: &dyn std::fmt::Display| {
        ErrorKind::Configuration.with(format_args!("in {origin}: {problem}"))
    };
    let names = lists
        .iter()
        .flat_map(|list| list.split(','))
        .flat_map(str::split_whitespace);
    let mut targets = Vec::new();
    for name in names {
        let target = table.find(name).map_err(|error| wrong(&error))?;
        if !targets.contains(target) {
            targets.push(target.clone());
        }
    }
    if targets.is_empty() {
        return Err(wrong(&"the list is empty; name a target, such as `cpu`"));
    }
    Ok(targets)
}
