//! One run of the build helper: device pass, compiler and bundling, for each crate of the package.
//!
//! ```text
//! OUT_DIR/aptus/
//!     dependencies/    the stub manifest of the nested Cargo build
//!     out/             the OUT_DIR that the device pass sees
//!     index/           what the macros read
//!     lib-NAME/        for each crate: its bitcode, the compiler's cache and its static library
//! ```

use crate::archive::{Archive, Origin};
use crate::builder::{ALL_VARIABLE, ANY_VARIABLE};
use crate::bundle::Bundle;
use crate::compiler::{self, CompileError, Input, Options};
use crate::device_pass::{Crate, DevicePass};
use crate::digest::Digest;
use crate::directives::Directives;
use crate::environment::{self, Run, Script};
use crate::error::{ErrorKind, Result};
use crate::linking::{self, Library};
use crate::process::ToolSearch;
use crate::settings::Settings;
use crate::toolchain::Toolchain;
use crate::{Build, files, inputs, replay};
use aptus_core::index::{self, Index};
use aptus_core::record::Machine;
use aptus_core::symbols::{ENTRY_PREFIX, TYPE_PREFIX};
use std::path::{Path, PathBuf};

const UNSEEN_CRATE: &str = "the device pass did not compile this crate. For a kernel in tests/, examples/ or \
    benches/, call `.tests(true)`, `.examples(true)` or `.benches(true)` on `aptus_build::Build` in build.rs";

const TWINS: &str = "one call of a macro writes an item twice in a module, with the same name and text, so its copies cannot \
    be told apart. Give each copy its own name or its own module";

pub(crate) fn run(build: &Build) -> Result<()> {
    let script = Script::read()?;
    if script.host_rustc().is_some() {
        // The macro that started this run wants nothing more of the user's script.
        let updated = replay::take_turn(&script).and_then(|_turn| update(build, &script));
        updated.map_or_else(|error| error.exit(), |_| std::process::exit(0))
    } else {
        update(build, &script).map(Directives::print)
    }
}

fn update(build: &Build, script: &Script) -> Result<Directives> {
    let settings = Settings::of(build, &script.manifest_dir)?;
    let mut directives = Directives::default();
    directives.declare_cfg("aptus_device");
    directives.set_variable(ANY_VARIABLE, compiler::any_device_has(&settings.targets));
    directives.set_variable(ALL_VARIABLE, compiler::all_devices_have(&settings.targets));
    match script.run {
        Run::DevicePass => return Ok(directives),
        Run::Cargo => [script.index_root(), script.out_dir.join(Archive::FILE)]
            .iter()
            .try_for_each(|old| files::remove(old))?,
        Run::Replay(_) => {}
    }
    compile_package(build, script, &settings, &mut directives)?;
    directives.set_variable(index::VARIABLE, script.index_root().display());
    Ok(directives)
}

fn compile_package(
    build: &Build,
    script: &Script,
    settings: &Settings,
    directives: &mut Directives,
) -> Result<()> {
    let write_index = |key: &str, index: String| files::write(&script.index_dir().join(key), index);
    let others = |index: Index| write_index(index::OTHER_CRATES, index.to_string());
    if let Some(name) = ["DOCS_RS", index::SKIP_VARIABLE]
        .into_iter()
        .find(|name| environment::is_on(name))
    {
        return others(Index::Deferred(format!(
            "`{name}` is set, so this crate can only be checked or documented"
        )));
    }
    let objects: Vec<_> = build
        .objects
        .iter()
        .map(|path| script.manifest_dir.join(path))
        .collect();
    if script.run == Run::Cargo {
        let folder = script.work_dir().join("objects");
        let libraries = linking::link_objects(&objects, &settings.target_names(), &folder)?;
        libraries
            .iter()
            .for_each(|library| directives.bundle_library(library));
    }
    let mut pipeline = Pipeline {
        script,
        settings,
        mode: Mode::of(build, script)?,
        toolchain: Toolchain::find(script)?,
        pass: DevicePass::new(script, build)?,
    };
    // Another rustc may be linking the other crates. An archive is only ever written whole, by a build that links nothing.
    let asker = (script.host_rustc()).filter(|_| !matches!(pipeline.mode, Mode::WriteArchive(_)));
    let mut crates = pipeline.pass.crates().to_vec();
    crates.retain(|krate| asker.is_none_or(|asker| asker.key == krate.key()));
    for krate in crates {
        let linked = pipeline.link_crate(&krate)?;
        linked
            .warnings
            .iter()
            .for_each(|warning| directives.warn(warning));
        let library = Library::of_crate(script, &krate.key());
        library.reserve()?;
        match krate.is_library() {
            true => directives.bundle_library(&library),
            false => directives.offer_library(&library),
        }
        write_index(&krate.key(), linked.index)?;
    }
    if let Mode::WriteArchive(archive) = pipeline.mode {
        archive.write(script.out_dir.join(Archive::FILE))?;
    }
    if script.run == Run::Cargo {
        others(Index::Refused(UNSEEN_CRATE.to_owned()))?;
        replay::record(script, pipeline.pass.cfgs_if_certain())?;
    }
    Ok(())
}

struct Pipeline<'a> {
    script: &'a Script,
    settings: &'a Settings,
    mode: Mode,
    toolchain: Toolchain,
    pass: DevicePass<'a>,
}

/// Where device code comes from.
enum Mode {
    Compile,
    /// Compile, and collect the bundles for `cargo aptus archive`.
    WriteArchive(Archive),
    /// The archive, and its path as the user gave it.
    Prebuilt(Archive, PathBuf),
}

impl Mode {
    fn of(build: &Build, script: &Script) -> Result<Self> {
        if environment::text_setting(Archive::WRITE_VARIABLE).as_ref() == Some(&script.package) {
            return Ok(Self::WriteArchive(Archive::default()));
        }
        let Some(given) = &build.prebuilt else {
            return Ok(Self::Compile);
        };
        let path = script.manifest_dir.join(given);
        inputs::source(&path);
        let archive = Archive::read(&path).map_err(|error| {
            error
                .kind()
                .with(format_args!("{error}\nhelp: {}", remake(given)))
        })?;
        Ok(Self::Prebuilt(archive, given.clone()))
    }
}

fn remake(archive: &Path) -> String {
    format!(
        "run `cargo aptus archive --output {}` with the options of this build",
        archive.display()
    )
}

/// Why a crate has no code, given what rustc `said` in the device pass.
fn explain_failure(said: &str) -> String {
    // Such a symbol appears in an error only if it is defined twice.
    let has_twins =
        [ENTRY_PREFIX, TYPE_PREFIX].map(|prefix| said.contains(&format!("symbol `{prefix}")));
    let summary = match has_twins {
        [false, false] => {
            "the crate does not compile in the device pass, where `aptus_device` is set"
        }
        _ => TWINS,
    };
    format!("{summary}\n{said}")
}

/// What becomes of one crate.
#[derive(serde::Serialize, serde::Deserialize)]
struct Linked {
    index: String,
    warnings: Vec<String>,
}

impl Linked {
    fn new(bundle: &Bundle, warnings: Vec<String>, library: &Library) -> Result<Self> {
        Ok(Self {
            index: linking::link_bundle(bundle, library)?.to_string(),
            warnings,
        })
    }

    fn without_code(index: Index) -> Self {
        Self {
            index: index.to_string(),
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
            let input =
                match self
                    .pass
                    .bitcode(krate, needs_types.exists(), &self.toolchain.libraries)
                {
                    Ok(input) => input,
                    Err(error) if error.kind() == ErrorKind::Kernel => {
                        let reason = explain_failure(&error.to_string());
                        return Ok(Linked::without_code(match self.mode {
                            // That build only checks the crate, and so would never see a deferred error.
                            Mode::WriteArchive(_) => Index::Refused(reason),
                            // Most likely the host's rustc is about to say the same.
                            _ => Index::Deferred(reason),
                        }));
                    }
                    Err(error) => return Err(error),
                };
            match self.link_bitcode(krate, &input, &folder)? {
                Some(linked) => return Ok(linked),
                None if input.has_type_information => {
                    return Err(ErrorKind::Tool.with("rustc gave no type information"));
                }
                None => files::write(&needs_types, "")?,
            }
        }
    }

    /// Gives nothing if the compiler needs type information.
    fn link_bitcode(
        &mut self,
        krate: &Crate,
        input: &Input,
        folder: &Path,
    ) -> Result<Option<Linked>> {
        let library = Library::of_crate(self.script, &krate.key());
        let link = |(bundle, warnings)| Linked::new(&bundle, warnings, &library);
        match &self.mode {
            Mode::Compile => {
                let key = (
                    self.settings.describe(),
                    self.settings.target_names(),
                    &input.own,
                    &input.dependencies,
                );
                inputs::remember(&folder.join("state.json"), &key, || {
                    input
                        .own
                        .iter()
                        .chain(&input.dependencies)
                        .chain([&self.script.executable])
                        .for_each(inputs::product);
                    self.compile(krate, input, folder)?.map(link).transpose()
                })
            }
            Mode::WriteArchive(_) => {
                let (origin, compiled) = (
                    self.origin(krate, input)?,
                    self.compile(krate, input, folder)?,
                );
                if let (Mode::WriteArchive(archive), Some((bundle, _))) =
                    (&mut self.mode, &compiled)
                    && !bundle.kernels.is_empty()
                {
                    archive.entries.push((origin, bundle.clone()));
                }
                compiled.map(link).transpose()
            }
            Mode::Prebuilt(archive, path) => {
                match archive.find(&self.bundle_name(krate), &self.origin(krate, input)?) {
                    Ok(bundle) => Linked::new(bundle, Vec::new(), &library).map(Some),
                    Err(difference) => {
                        let reason = format!(
                            "the archive `{}` does not fit: {difference}. To mend it, {}",
                            path.display(),
                            remake(path)
                        );
                        Ok(Some(Linked::without_code(Index::Refused(reason))))
                    }
                }
            }
        }
    }

    fn origin(&self, krate: &Crate, input: &Input) -> Result<Origin> {
        let mut origin = self.pass.origin(krate, input.has_type_information)?;
        origin.settings.extend(self.settings.describe());
        Ok(origin)
    }

    fn bundle_name(&self, krate: &Crate) -> String {
        format!("{}/{}", self.script.package, krate.key())
    }

    /// The bundle and its warnings, or nothing if the compiler needs type information.
    fn compile(
        &self,
        krate: &Crate,
        input: &Input,
        folder: &Path,
    ) -> Result<Option<(Bundle, Vec<String>)>> {
        let Self {
            script, settings, ..
        } = self;
        let name = self.bundle_name(krate);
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

        Ok(Some((
            Bundle::new(name, settings.target_names(), compiled),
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
