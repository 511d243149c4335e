//! `cargo aptus check`

use crate::report::{Report, count};
use crate::targets;
use anyhow::Result;
use aptus_build::inspect::Contents;
use aptus_build::inspect::{HostKernel, Unaccompanied};
use serde_json::{Value, json};
use std::path::PathBuf;

/// Check that device code accompanies every kernel in some files
///
/// The files are judged together, as a linker would see them. The exit status is 0 if all is well, 1 if a kernel is
/// unaccompanied, and 2 if a file cannot be read.
#[derive(clap::Args)]
pub(crate) struct Check {
    /// Object files, static libraries, rlibs, programs (stripped or not) or device archives
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also require code, or a recorded reason for its absence, for these targets
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    targets: Vec<String>,
}

impl Check {
    pub(crate) fn run(self) -> Result<Report> {
        let mut contents = Contents::default();
        let unreadable: Vec<_> = (self.files.iter())
            .filter_map(|file| Some((file, contents.add(file).err()?.to_string())))
            .collect();
        for (_, error) in &unreadable {
            eprintln!("error: {error}");
        }
        let unaccompanied =
            contents.unaccompanied(&targets::known_names(&self.targets, &contents)?);
        let kernels = count(contents.kernels().len(), "kernel");
        let mut text: String = unaccompanied
            .iter()
            .map(|kernel| format!("{kernel}\n"))
            .collect();
        let status = match (unreadable.len(), unaccompanied.len()) {
            (0, 0) => {
                text += &format!("{kernels}, none without device code\n");
                0
            }
            (0, number) => {
                text += &format!("{kernels}, {number} without device code\n");
                1
            }
            _ => crate::TROUBLE,
        };
        let unreadable = unreadable
            .iter()
            .map(|(file, error)| json!({ "file": file.to_string_lossy(), "error": error }));
        let json = json!({
            "kernels": Vec::from_iter(contents.kernels().iter().map(kernel_to_json)),
            "unaccompanied": to_json(&unaccompanied),
            "unreadable": Vec::from_iter(unreadable),
        });
        Ok(Report { text, json, status })
    }
}

fn kernel_to_json(kernel: &HostKernel) -> Value {
    json!({ "path": kernel.path, "location": kernel.location, "file": kernel.file.to_string_lossy() })
}

pub(crate) fn to_json(unaccompanied: &[Unaccompanied]) -> Value {
    Value::from_iter(unaccompanied.iter().map(|it| {
        let mut json = kernel_to_json(&it.kernel);
        json["missing_targets"] = json!(it.missing_targets);
        json
    }))
}
