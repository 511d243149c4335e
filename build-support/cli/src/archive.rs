//! `cargo aptus archive`

use crate::process;
use crate::report::{Report, count, list};
use anyhow::{Result, bail, ensure};
use aptus_build::inspect::Archive;
use cargo_metadata::{Message, MetadataCommand, Package};
use serde_json::json;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Compile a package's kernels into a device archive, for `Build::prebuilt`
///
/// A build that takes its device code from the archive needs no LLVM library and no vendor tool. Device code depends on
/// the profile, the Cargo target and the features, so the archive holds some for each combination asked for here.
#[derive(clap::Args)]
pub(crate) struct MakeArchive {
    /// The file to write [default: kernels.aptus, beside the package's manifest]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep what the file already holds, as for another set of features
    #[arg(long)]
    append: bool,
    /// The device targets, in place of those of build.rs
    #[arg(long, value_name = "NAMES")]
    targets: Option<String>,
    /// The package [default: that of the current folder]
    #[arg(short, long, value_name = "NAME", help_heading = "Cargo's options")]
    package: Option<String>,
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH", help_heading = "Cargo's options")]
    manifest_path: Option<PathBuf>,
    /// The profiles to compile for
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "dev,release",
        help_heading = "Cargo's options"
    )]
    profile: Vec<String>,
    /// The Cargo targets to compile for [default: the one that `cargo build` uses]
    #[arg(
        long,
        value_name = "TRIPLES",
        value_delimiter = ',',
        help_heading = "Cargo's options"
    )]
    target: Vec<String>,
    /// The features to enable
    #[arg(short = 'F', long, help_heading = "Cargo's options")]
    features: Vec<String>,
    /// Enable every feature
    #[arg(long, help_heading = "Cargo's options")]
    all_features: bool,
    /// Do not enable the default features
    #[arg(long, help_heading = "Cargo's options")]
    no_default_features: bool,
    /// Do not use the network
    #[arg(long, help_heading = "Cargo's options")]
    offline: bool,
    /// Fail if Cargo.lock would change
    #[arg(long, help_heading = "Cargo's options")]
    locked: bool,
}

impl MakeArchive {
    pub(crate) fn run(self) -> Result<Report> {
        let package = self.package()?;
        let output = (self.output.clone())
            .unwrap_or_else(|| package.manifest_path.with_file_name("kernels.aptus").into());
        let mut archive = Archive::default();
        if output.exists() {
            // A damaged archive is replaced, but a file of another kind is more likely a slip of the hand.
            ensure!(
                Archive::is_at(&output),
                "`{}` exists and is not a device archive",
                output.display()
            );
            if self.append {
                archive = Archive::read(&output)?;
            }
        }
        for profile in &self.profile {
            let further = self.compile(&package, profile.trim(), "", &mut archive)?;
            if !further.is_empty() {
                self.compile(&package, profile.trim(), &further, &mut archive)?;
            }
        }
        ensure!(
            archive.bundles().next().is_some(),
            "`{}` has no kernels, or its build.rs does not call `aptus_build`",
            package.name
        );
        archive.write(&output)?;
        let mut text = format!("wrote `{}`\n", output.display());
        let mut bundles = Vec::new();
        for bundle in archive.bundles() {
            text += &format!(
                "  {}: {} for {}\n",
                bundle.name,
                count(bundle.kernels.len(), "kernel"),
                list(&bundle.targets)
            );
            bundles.push(json!({ "name": bundle.name, "kernels": bundle.kernels.len(), "targets": bundle.targets }));
        }
        Ok(Report::new(
            text,
            json!({ "file": output.to_string_lossy(), "bundles": bundles }),
        ))
    }

    fn cargo(&self, arguments: &[&str]) -> Command {
        let mut cargo = process::program("CARGO", "cargo");
        cargo
            .args(arguments)
            .args(self.offline.then_some("--offline"))
            .args(self.locked.then_some("--locked"));
        if let Some(path) = &self.manifest_path {
            cargo.arg("--manifest-path").arg(path);
        }
        cargo
    }

    fn package(&self) -> Result<Package> {
        let metadata =
            process::output(&mut self.cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
        let metadata = MetadataCommand::parse(metadata)?;
        let chosen = metadata
            .packages
            .iter()
            .filter(|member| match &self.package {
                Some(name) => member.name == name,
                None => metadata.workspace_default_members.contains(&member.id),
            });
        let [member] = chosen.collect::<Vec<_>>()[..] else {
            bail!(
                "name one package with `--package`; the workspace has {}",
                list(metadata.packages.iter().map(|member| &member.name))
            );
        };
        Ok(member.clone())
    }

    /// Adds the `crates` that these options of Cargo select, and returns the options for those that build.rs also asks for.
    ///
    /// Checking a crate compiles its kernels, and needs no linker for the target.
    fn compile(
        &self,
        package: &Package,
        profile: &str,
        crates: &str,
        archive: &mut Archive,
    ) -> Result<String> {
        let mut cargo = self.cargo(&[
            "check",
            "--message-format=json-render-diagnostics",
            "--profile",
            profile,
        ]);
        cargo
            .args(["--package", &package.id.repr])
            .args(crates.split_whitespace())
            .args(
                self.target
                    .iter()
                    .map(|triple| format!("--target={}", triple.trim())),
            )
            .args(
                self.features
                    .iter()
                    .map(|features| format!("--features={features}")),
            )
            .args(self.all_features.then_some("--all-features"))
            .args(self.no_default_features.then_some("--no-default-features"))
            .envs(self.targets.iter().map(|names| ("APTUS_TARGETS", names)))
            .env(Archive::WRITE_VARIABLE, package.name.as_str());
        let messages = process::output(&mut cargo)?;
        let folders =
            Message::parse_stream(messages.as_bytes()).filter_map(|message| match message {
                Ok(Message::BuildScriptExecuted(run)) if run.package_id == package.id => {
                    Some(run.out_dir.join(Archive::FOLDER))
                }
                _ => None,
            });
        let mut further = String::new();
        for folder in folders.filter(|folder| folder.exists()) {
            further = fs::read_to_string(folder.join(Archive::CARGO_OPTIONS))?;
            for entry in fs::read_dir(folder)? {
                let file = entry?.path();
                if file.extension() == Some(Archive::EXTENSION.as_ref()) {
                    archive.merge(Archive::read(file)?);
                }
            }
        }
        Ok(further)
    }
}
