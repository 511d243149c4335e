//! What a crate's device code is made from, in terms that are the same on every machine.

use super::dep_info::DepInfo;
use super::{CHECK_OPTIONS, Crate, DevicePass, Flavour, GENERATED};
use crate::archive::Origin;
use crate::digest::Digest;
use crate::error::Result;
use crate::files;
use std::path::Path;

/// What `aptus` itself depends on. They put nothing of their own into a kernel, so any release of them will do.
const NEUTRAL_PACKAGES: &[&str] = &["aptus-macros", "bytemuck", "bytemuck_derive", "strsim"];

impl DevicePass<'_> {
    /// Call it after [`bitcode`](Self::bitcode), with the same `types`.
    pub(crate) fn origin(&self, krate: &Crate, types: bool) -> Result<Origin> {
        let flavour = Flavour::of(krate, types);
        let dependencies = self.dependencies[&flavour].as_ref().map_err(Clone::clone)?;
        let cfgs = self.cfgs(dependencies);
        let check_flags = self.users_options(CHECK_OPTIONS);
        let mut origin = Origin::default();
        let mut set = |name: &str, values: Vec<&str>| {
            origin.settings.insert(name.to_owned(), values.join(" "))
        };
        set("the Cargo target", vec![&self.script.triple]);
        set("the edition", vec![&krate.edition]);
        set("the cfgs", cfgs.iter().map(String::as_str).collect());
        set(
            "the checks in rustflags",
            check_flags.iter().map(String::as_str).collect(),
        );
        for own in self.library_for(krate).into_iter().chain([krate]) {
            let info = self.dep_info_of(own, flavour)?;
            self.add_sources(
                &mut origin,
                &self.script.package,
                &self.script.manifest_dir,
                &info,
            )?;
        }
        for library in &dependencies.libraries {
            if NEUTRAL_PACKAGES.contains(&library.package.as_str()) {
                continue;
            }
            let mut info = library.dep_info()?;
            info.files.extend(library.build_script.clone());
            self.add_sources(&mut origin, &library.package, &library.folder, &info)?;
            // Whatever aptus's own features add is for the host.
            if !["aptus", "aptus-core", "aptus-math"].contains(&library.package.as_str()) {
                let name = format!("for `{}` the options", library.package);
                origin
                    .settings
                    .entry(name)
                    .or_default()
                    .push_str(&library.options.join(" "));
            }
        }
        Ok(origin)
    }

    fn add_sources(
        &self,
        origin: &mut Origin,
        package: &str,
        folder: &Path,
        info: &DepInfo,
    ) -> Result<()> {
        // Two versions of a package share their names, and so an entry.
        let mut add = |name: String, content: &[u8]| {
            origin
                .sources
                .entry(name)
                .or_default()
                .push_str(&Digest::of_bytes(content).to_string());
        };
        for file in &info.files {
            let bare = Path::new(file.file_name().unwrap_or_default());
            let name = match file.strip_prefix(folder) {
                _ if self.is_generated(file) => Path::new(GENERATED).join(bare),
                Ok(inside) => inside.to_owned(),
                Err(_) => Path::new("..").join(bare),
            };
            let mut content = files::read(file)?;
            // rustc reads a module with CRLF as it reads one without.
            if file.extension() == Some("rs".as_ref()) && memchr::memchr(b'\r', &content).is_some()
            {
                content = String::from_utf8_lossy(&content)
                    .replace("\r\n", "\n")
                    .into_bytes();
            }
            add(format!("{package}/{}", name.display()), &content);
        }
        for (name, value) in &info.variables {
            // A folder serves to find files, which count by their content.
            if !value
                .as_ref()
                .is_some_and(|value| Path::new(value).is_absolute())
            {
                let value = value.as_ref().map(|value| format!("={value}"));
                add(
                    format!("{package}/${name}"),
                    value.unwrap_or_default().as_bytes(),
                );
            }
        }
        Ok(())
    }
}
