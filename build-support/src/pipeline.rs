//! One run of the build helper: device pass, compiler and bundling, for each crate of the package.
//!
//! ```text
//! OUT_DIR/aptus/
//!     dependencies/    the stub manifest of the nested Cargo build
//!     out/             the OUT_DIR that the device pass sees
//!     index/           what the macros read
//!     lib-NAME/        for each crate: its bitcode, the compiler's cache and its static library
//! ```

use crate::bundle::{self, Bundle};
use crate::compiler::{self, CompileError, Options};
use crate::device_pass::{Crate, DevicePass};
use crate::digest::Digest;
use crate::directives::Directives;
use crate::environment::{self, Script};
use crate::error::{ErrorKind, Result};
use crate::process::ToolSearch;
use crate::settings::Settings;
use crate::toolchain::Toolchain;
use crate::{Build, files, inputs};
use aptus_core::host;
use aptus_core::index::{self, Index};
use aptus_core::record::Machine;
use std::path::{Path, PathBuf};

const UNSEEN_KERNEL: &str = "the device pass did not see it. If it is under `#[cfg(test)]`, call `.tests(true)` on \
    `aptus_build::Build` in build.rs; otherwise remove the `cfg` that hides it when `aptus_device` is set";

const UNSEEN_CRATE: &str = "the device pass did not compile this crate. For a kernel in tests/, examples/ or \
    benches/, call `.tests(true)`, `.examples(true)` or `.benches(true)` on `aptus_build::Build` in build.rs";

pub(crate) fn run(build: &Build) -> Result<()> {
    let script = Script::read()?;
    let settings = Settings::of(build, &script.manifest_dir)?;
    let mut directives = Directives::default();
    directives.declare_cfg("aptus_device");
    directives.set_variable(
        "APTUS_ANY_DEVICE_HAS",
        compiler::any_device_has(&settings.targets),
    );
    directives.set_variable(
        "APTUS_ALL_DEVICES_HAVE",
        compiler::all_devices_have(&settings.targets),
    );
    if environment::unwatched(environment::IN_DEVICE_PASS).is_none() {
        let folder = script.work_dir().join("index");
        files::remove(&folder)?;
        for (key, index) in compile_package(build, &script, &settings, &mut directives)? {
            files::write(&folder.join(&script.package).join(key), index)?;
        }
        directives.set_variable(index::VARIABLE, folder.display());
    }
    directives.print();
    Ok(())
}

/// The name and content of each index file.
fn compile_package(
    build: &Build,
    script: &Script,
    settings: &Settings,
    directives: &mut Directives,
) -> Result<Vec<(String, String)>> {
    let others = |index: Index| vec![(index::OTHER_CRATES.to_owned(), index.to_string())];
    if let Some(name) = ["DOCS_RS", index::SKIP_VARIABLE]
        .into_iter()
        .find(|name| environment::is_on(name))
    {
        return Ok(others(Index::Deferred(format!(
            "`{name}` is set, so this crate can only be checked or documented"
        ))));
    }
    let mut pipeline = Pipeline {
        script,
        settings,
        toolchain: Toolchain::find(script)?,
        pass: DevicePass::new(script, build)?,
    };
    let mut indexes = others(Index::Refused(UNSEEN_CRATE.to_owned()));
    for krate in pipeline.pass.crates().to_vec() {
        let linked = pipeline.link_crate(&krate)?;
        linked
            .warnings
            .iter()
            .for_each(|warning| directives.warn(warning));
        match linked.library {
            Some((folder, name)) if krate.is_library() => directives.bundle_library(&folder, &name),
            Some((folder, name)) => directives.offer_library(&folder.join(format!("lib{name}.a"))),
            None => {}
        }
        indexes.push((krate.key(), linked.index));
    }
    Ok(indexes)
}

struct Pipeline<'a> {
    script: &'a Script,
    settings: &'a Settings,
    toolchain: Toolchain,
    pass: DevicePass<'a>,
}

/// What becomes of one crate.
#[derive(serde::Serialize, serde::Deserialize)]
struct Linked {
    index: String,
    /// The folder and name of its static library, if it has kernels.
    library: Option<(PathBuf, String)>,
    warnings: Vec<String>,
}

impl Linked {
    fn without_code(index: Index) -> Self {
        Self {
            index: index.to_string(),
            library: None,
            warnings: Vec::new(),
        }
    }
}

impl Pipeline<'_> {
    fn link_crate(&mut self, krate: &Crate) -> Result<Linked> {
        let folder = self.script.work_dir().join(krate.key());
        // A crate that needed type information once goes on with it, so that no edit costs two passes.
        let needs_types = folder.join("needs-types");
        loop {
            let input = match self.pass.bitcode(
                krate,
                needs_types.exists(),
                &self.toolchain.libraries,
            ) {
                Ok(input) => input,
                // Most likely the host's rustc is about to say the same.
                Err(error) if error.kind() == ErrorKind::Kernel => {
                    let reason = format!(
                        "the crate does not compile in the device pass, where `aptus_device` is set\n{error}"
                    );
                    return Ok(Linked::without_code(Index::Deferred(reason)));
                }
                Err(error) => return Err(error),
            };
            let key = (
                format!("{:?}", self.settings),
                &input.own,
                &input.dependencies,
            );
            let linked = inputs::remember(&folder.join("state.json"), &key, || {
                input
                    .own
                    .iter()
                    .chain(&input.dependencies)
                    .chain([&self.script.executable])
                    .for_each(inputs::product);
                self.compile(krate, &input, &folder)?
                    .map(|(bundle, warnings)| link(&bundle, &folder, warnings))
                    .transpose()
            })?;
            match linked {
                Some(linked) => return Ok(linked),
                None if input.has_type_information => {
                    return Err(ErrorKind::Tool.with("rustc gave no type information"));
                }
                None => files::write(&needs_types, "")?,
            }
        }
    }

    /// The bundle and its warnings, or nothing if the compiler needs type information.
    fn compile(
        &self,
        krate: &Crate,
        input: &compiler::Input,
        folder: &Path,
    ) -> Result<Option<(Bundle, Vec<String>)>> {
        let Self {
            script, settings, ..
        } = self;
        let name = format!("{} {}", script.package, krate.key());
        let needs_ptxas = settings
            .targets
            .iter()
            .any(|target| matches!(target.machine, Machine::Cubin(_)));
        let options = Options {
            llvm: self.toolchain.load_llvm()?,
            triple: script.triple.clone(),
            targets: settings.targets.clone(),
            ptxas: needs_ptxas.then(|| PTXAS.find()).transpose()?,
            accuracy: settings.accuracy.clone(),
            split: settings.split,
            strict: settings.strict,
            emulate_fp64_conversions: settings.emulate_fp64_conversions,
            crate_identity: format!("{name} {}", script.version),
            cache: self.cache(folder)?,
            jobs: environment::jobs(),
            jobserver: environment::jobserver(),
        };
        let mut compiled = match compiler::compile(input, &options) {
            Ok(compiled) => compiled,
            Err(CompileError::NeedsTypeInformation) => return Ok(None),
            Err(CompileError::Diagnostics(drawn)) => return Err(ErrorKind::Kernel.with(drawn)),
            Err(CompileError::Failed(message)) => return Err(ErrorKind::Tool.with(message)),
        };
        let warnings = std::mem::take(&mut compiled.warnings);
        let targets = settings.targets.iter().map(|target| target.name.clone());
        Ok(Some((
            Bundle::new(name, targets.collect(), compiled),
            warnings,
        )))
    }

    /// The compiler is part of the build script, so its cache lasts only as long as that does.
    fn cache(&self, folder: &Path) -> Result<PathBuf> {
        let compiler = (
            inputs::stat(&self.script.executable),
            environment::setting("APTUS_LLVM"),
        );
        let caches = folder.join("cache");
        let cache = caches.join(Digest::of(&compiler).to_string());
        if !cache.exists() {
            files::remove(&caches)?;
            files::create_folder(&cache)?;
        }
        Ok(cache)
    }
}

const PTXAS: ToolSearch = ToolSearch {
    names: &["ptxas"],
    variable: "APTUS_PTXAS",
    home_variables: &["CUDA_HOME", "CUDA_PATH"],
    usual_folders: &["/usr/local/cuda/bin", "/opt/cuda/bin"],
    mend: "it comes with the CUDA toolkit, and a `compute_NN` target in place of `sm_NN` does without it",
};

fn link(bundle: &Bundle, folder: &Path, warnings: Vec<String>) -> Result<Linked> {
    let layouts = (bundle.kernels.iter()).map(|kernel| {
        (
            kernel.id.as_str(),
            host::layout(kernel.rank, &kernel.params),
        )
    });
    if bundle.kernels.is_empty() {
        return Ok(Linked::without_code(Index::linked(
            "",
            UNSEEN_KERNEL,
            layouts,
        )));
    }
    let (stamp, objects) = bundle::objects(bundle)?;
    let (folder, name) = (folder.join("link"), format!("aptus_{stamp}"));
    files::remove(&folder)?;
    inputs::product(bundle::archive_objects(&folder, &name, &objects)?);
    let index = Index::linked(&stamp, UNSEEN_KERNEL, layouts).to_string();
    Ok(Linked {
        index,
        library: Some((folder, name)),
        warnings,
    })
}
