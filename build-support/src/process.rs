//! Every process that the build helper starts.

use crate::environment;
use crate::error::{ErrorKind, Result};
use crate::inputs;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A run of an outside program.
pub(crate) struct Tool(Command);

impl Tool {
    pub(crate) fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        // A tool may itself be a build script, which must not take this for a request.
        command
            .stdin(Stdio::null())
            .env_remove(aptus_core::replay::REQUEST_VARIABLE);
        Self(command)
    }

    /// The `ar` for the Cargo target, as any user of the `cc` crate chooses it.
    pub(crate) fn archiver() -> Result<Self> {
        let mut build = cc::Build::new();
        let archiver = build
            .target(&environment::from_cargo("TARGET")?)
            .host(&environment::from_cargo("HOST")?)
            .opt_level(0)
            .debug(false)
            .cargo_metadata(false)
            .cargo_warnings(false)
            .emit_rerun_if_env_changed(false)
            .try_get_archiver();
        archiver
            .map(Self)
            .map_err(|error| ErrorKind::Tool.with(error))
    }

    pub(crate) fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.0.arg(argument);
        self
    }

    pub(crate) fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.0.args(arguments);
        self
    }

    pub(crate) fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.0.env(name, value);
        self
    }

    pub(crate) fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.0.env_remove(name);
        self
    }

    pub(crate) fn current_dir(&mut self, folder: &Path) -> &mut Self {
        self.0.current_dir(folder);
        self
    }

    /// The standard output of a run that must succeed.
    pub(crate) fn output(&mut self) -> Result<Vec<u8>> {
        let output = self.finish()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = if output.stderr.is_empty() {
            &output.stdout
        } else {
            &output.stderr
        };
        let arguments = self.0.get_args().map(OsStr::to_string_lossy);
        Err(ErrorKind::Tool.with(format_args!(
            "`{} {}` failed ({})\n{}",
            self.0.get_program().display(),
            arguments.collect::<Vec<_>>().join(" "),
            output.status,
            String::from_utf8_lossy(said)
        )))
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output()?).into_owned())
    }

    /// A run whose status the caller judges.
    pub(crate) fn finish(&mut self) -> Result<Output> {
        self.0.output().map_err(|error| {
            let program = self.0.get_program().display();
            ErrorKind::Tool.with(format_args!("cannot start `{program}`: {error}"))
        })
    }
}

/// How to find a vendor's program.
pub(crate) struct ToolSearch<'a> {
    /// Its file names, the preferred one first.
    pub(crate) names: &'a [&'a str],
    /// The variable that names it outright.
    pub(crate) variable: &'a str,
    /// Variables that name an installation with a `bin` folder. They come before `PATH`.
    pub(crate) home_variables: &'a [&'a str],
    /// Folders that come after `PATH`.
    pub(crate) usual_folders: &'a [&'a str],
    /// What a user without the program can do.
    pub(crate) mend: &'a str,
}

impl ToolSearch<'_> {
    /// Finds the program. The build is repeated if it or one of the variables changes.
    pub(crate) fn find(&self) -> Result<PathBuf> {
        let Self { variable, mend, .. } = self;
        let in_folders = |folders: &[PathBuf], name: &OsStr| {
            (folders.iter().map(|folder| folder.join(name))).find(|path| path.is_file())
        };
        let found = if let Some(named) = environment::setting(variable) {
            let path = Path::new(&named);
            let found = match path.components().count() {
                1 => in_folders(&environment::search_path(), &named),
                _ => Some(path.to_owned()).filter(|path| path.is_file()),
            };
            found.ok_or_else(|| {
                format!(
                    "`{variable}` names `{}`, which is not a file",
                    path.display()
                )
            })
        } else {
            let homes = self
                .home_variables
                .iter()
                .filter_map(|name| environment::setting(name));
            let folders: Vec<_> = (homes.map(|home| Path::new(&home).join("bin")))
                .chain(environment::search_path())
                .chain(self.usual_folders.iter().map(PathBuf::from))
                .collect();
            (self
                .names
                .iter()
                .find_map(|name| in_folders(&folders, name.as_ref())))
            .ok_or_else(|| {
                format!(
                    "cannot find `{}`: put it on `PATH`, or name it in `{variable}`; {mend}",
                    self.names[0]
                )
            })
        };
        let path = found.map_err(|problem| ErrorKind::Tool.with(problem))?;
        inputs::source(&path);
        Ok(path)
    }
}
