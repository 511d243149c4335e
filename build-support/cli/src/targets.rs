//! `cargo aptus targets`

use crate::report::{Report, list, table};
use anyhow::{Context, Result};
use aptus_build::inspect::{Contents, TargetTable};
use serde_json::json;
use std::path::PathBuf;

/// List the targets that a build can name, and what each offers
#[derive(clap::Args)]
pub(crate) struct Targets {
    /// Show only these
    #[arg(value_name = "NAME", value_delimiter = ',')]
    names: Vec<String>,
    /// Extend the table with a TOML file, as `Build::target_file` does
    #[arg(long, value_name = "FILE")]
    target_file: Vec<PathBuf>,
}

impl Targets {
    pub(crate) fn run(self) -> Result<Report> {
        let mut known = TargetTable::default();
        for file in &self.target_file {
            let context = || format!("`{}`", file.display());
            known
                .extend(&std::fs::read_to_string(file).with_context(context)?)
                .with_context(context)?;
        }
        let targets = match self.names.is_empty() {
            true => known.targets().iter().collect(),
            false => self
                .names
                .iter()
                .map(|name| known.find(name))
                .collect::<Result<Vec<_>, _>>()?,
        };
        let heading = [
            "target",
            "aspects",
            "sub-group sizes",
            "work-group",
            "local memory",
        ];
        let rows = targets.iter().map(|target| {
            let offered = &target.capabilities;
            let more = if target.may_support_other_aspects {
                ", ..."
            } else {
                ""
            };
            [
                target.name.clone(),
                format!("{}{more}", offered.aspects),
                list(&offered.sub_group_sizes),
                offered.max_work_group_size.to_string(),
                offered.local_memory.to_string(),
            ]
        });
        let text = table("", [heading.map(String::from)].into_iter().chain(rows));
        Ok(Report::new(
            text,
            json!({ "targets": Vec::from_iter(targets.into_iter().map(to_json)) }),
        ))
    }
}

/// The proper spelling of each name, which is built in or is a target of the `contents`.
pub(crate) fn known_names(names: &[String], contents: &Contents) -> Result<Vec<String>> {
    let built_in = TargetTable::default();
    let known = names
        .iter()
        .flat_map(|name| name.split_whitespace())
        .map(|name| {
            let mut built = contents.bundles().flat_map(|bundle| &bundle.targets);
            match built.find(|target| target.eq_ignore_ascii_case(name)) {
                Some(target) => Ok(target.clone()),
                None => Ok(built_in.find(name)?.name.clone()),
            }
        });
    known.collect()
}

fn to_json(target: &aptus_build::inspect::Target) -> serde_json::Value {
    json!({
        "name": target.name,
        "machine": target.machine,
        "capabilities": target.capabilities,
        "may_support_other_aspects": target.may_support_other_aspects,
        "accuracy": target.accuracy,
    })
}
