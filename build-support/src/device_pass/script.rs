//! What the rest of the user's build.rs gives the package: `cfg`s, variables and generated files.

use crate::environment::{IN_DEVICE_PASS, Run, Script};
use crate::error::Result;
use crate::files;
use crate::process::Tool;
use std::path::PathBuf;

#[derive(Hash)]
pub(super) struct ScriptOutput {
    pub(super) out_dir: PathBuf,
    pub(super) cfgs: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
}

impl ScriptOutput {
    /// Runs the build script again. This run cannot tell, since some of it comes after the build helper returns.
    pub(super) fn collect(script: &Script) -> Result<Self> {
        let out_dir = script.work_dir().join("out");
        files::create_folder(&out_dir)?;
        let saved = script.work_dir().join("script-output");
        if script.run == Run::Cargo {
            let mut again = Tool::new(&script.executable);
            again
                .current_dir(&script.manifest_dir)
                .env("OUT_DIR", &out_dir)
                .env(IN_DEVICE_PASS, "1");
            files::write(&saved, again.text()?)?;
        }
        let printed = files::read_text(&saved)?;
        let mut output = Self {
            out_dir,
            cfgs: Vec::new(),
            variables: Vec::new(),
        };
        for (key, value) in directives(&printed) {
            match (key, value.split_once('=')) {
                ("rustc-cfg", _) => output.cfgs.push(value.to_owned()),
                ("rustc-env", Some((name, value))) => {
                    output.variables.push((name.to_owned(), value.to_owned()))
                }
                _ => {}
            }
        }
        Ok(output)
    }
}

/// The key and value of each line that a build script printed for Cargo.
pub(super) fn directives(printed: &str) -> impl Iterator<Item = (&str, &str)> {
    printed.lines().filter_map(|line| {
        line.trim()
            .strip_prefix("cargo:")?
            .trim_start_matches(':')
            .split_once('=')
    })
}
