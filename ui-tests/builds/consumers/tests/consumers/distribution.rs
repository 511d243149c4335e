//! Projects outside the checkout, each built from an empty target directory of its own, and at the same time.

use crate::project::{
    Project, build_script, files_in, kernel, plain_manifest, program, repository,
};
use crate::run::{Run, is_installed, skip};
use std::fs;
use std::path::Path;

const KERNELS: &str = "#[kernel] fn wave(item: Item, x: &[f32], y: &mut f32) { *y = x[item.index()].sin() / y.sqrt(); }";

/// A package with kernels that gets aptus from `source`.
fn manifest(name: &str, source: &str, rest: &str) -> String {
    plain_manifest(
        name,
        &format!(
            "[build-dependencies]\naptus-build = {source}\n[dependencies]\naptus = {source}\n{rest}"
        ),
    )
}

/// The names of all images, which are digests of their content, and the content of the stored ones.
fn device_code(project: &Project, executable: &Path) -> impl PartialEq + use<> {
    let json = project
        .aptus("inspect --json")
        .arg(executable)
        .succeeds()
        .json();
    (json["bundles"].to_string(), project.images(executable))
}

#[test]
fn from_a_git_url_in_a_folder_with_spaces_and_accents() {
    if !is_installed("git") {
        return skip("git is not installed");
    }
    let outside = tempfile::tempdir().unwrap();
    let upstream = Project::empty("aptus", outside.path().join("aptus"));
    upstream.write(
        "Cargo.toml",
        fs::read(repository().join("Cargo.toml")).unwrap(),
    );
    for folder in ["build-support", "macros", "runtime-stub"] {
        for (file, content) in files_in(&repository().join(folder)) {
            upstream.write(&format!("{folder}/{}", file.display()), content);
        }
    }
    for arguments in [
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit --no-gpg-sign -m all",
    ] {
        upstream.run("git", arguments).succeeds();
    }
    let project = Project::empty("anywhere", outside.path().join("déjà vu/a = b, c"));
    let source = format!("{{ git = 'file://{}' }}", upstream.root.display());
    project
        .write("Cargo.toml", manifest("anywhere", &source, ""))
        .build("")
        .main(KERNELS, "1");
    let before = Vec::from_iter(files_in(&project.root).into_keys());
    project.cold_cargo("run").prints("1");
    assert_eq!(Vec::from_iter(files_in(&project.root).into_keys()), before);

    // Cargo keeps what it has built when a project moves, though its records name the old place.
    let moved = outside.path().join("moved");
    fs::rename(&project.root, &moved).unwrap();
    let project = Project {
        root: moved,
        ..project
    };
    project
        .main(KERNELS, "2")
        .cold_cargo("run")
        .prints("2")
        .says_times(1, "Compiling");
    project.main(KERNELS, "1").cold_cargo("run").prints("1");

    let here = Project::new("anywhere", "");
    here.main(KERNELS, "1").cargo("run").prints("1");
    let [there, here] = [project.path("target/debug/anywhere"), here.executable()]
        .map(|file| device_code(&project, &file));
    assert!(
        there == here,
        "the device code depends on where the project or aptus lies"
    );
}

/// Packages crates of the workspace at `root`, and unpacks them as `cargo vendor` would.
fn vendor_packages(root: &Path, names: &[&str], vendor: &Path) {
    let packaged = tempfile::tempdir().unwrap();
    let selection: String = names.iter().map(|name| format!(" -p {name}")).collect();
    let arguments =
        format!("package --no-verify --allow-dirty --exclude-lockfile{selection} --target-dir");
    Run::new(env!("CARGO"), &arguments, root)
        .arg(packaged.path())
        .succeeds();
    for entry in fs::read_dir(packaged.path().join("package")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension() == Some("crate".as_ref()) {
            Run::new("tar", "xzf", vendor).arg(&path).succeeds();
            fs::write(
                vendor
                    .join(path.file_stem().unwrap())
                    .join(".cargo-checksum.json"),
                r#"{"files":{}}"#,
            )
            .unwrap();
        }
    }
}

#[test]
fn from_packages_vendored_and_offline_with_a_build_directory() {
    let outside = tempfile::tempdir().unwrap();
    let project = Project::empty("vendored", outside.path().join("app"));
    project
        .manifest("")
        .write("src/main.rs", "")
        .cold_cargo("vendor --respect-source-config --versioned-dirs")
        .succeeds();
    let vendor = project.path("vendor");
    vendor_packages(
        repository(),
        &[
            "aptus",
            "aptus-build",
            "aptus-compiler",
            "aptus-core",
            "aptus-llvm",
            "aptus-system",
            "aptus-macros",
            "aptus-math",
        ],
        &vendor,
    );

    let library = Project::empty("published", outside.path().join("library"));
    library
        .write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['published']\n[workspace.dependencies]\nhelper = { path = 'helper', version = '1' }")
        .library("helper", "", "pub fn value() -> u32 { 40 }")
        .write("published/Cargo.toml", manifest("published", "'*'", "helper.workspace = true"))
        .write("published/build.rs", build_script(""))
        .write("published/src/lib.rs", kernel("", "helper::value() + cfg!(debug_assertions) as u32"));
    vendor_packages(&library.root, &["helper", "published"], &vendor);
    fs::remove_dir_all(&library.root).unwrap();

    let configuration = "build.build-dir = 'build'\nsource.crates-io.replace-with = 'here'\nsource.here.directory = 'vendor'";
    let profile = "[profile.release.package.'*']\ndebug-assertions = true\nopt-level = 0\n[patch.crates-io]\npatched.path = 'patched'\n[workspace]";
    let asserts = "pub fn asserts() -> u32 { cfg!(debug_assertions) as u32 }";
    fs::remove_file(project.path("Cargo.lock")).unwrap();
    project
        .write(".cargo/config.toml", configuration)
        .library("member", "", asserts)
        // The wildcard takes in a patch, even one in the folder of the workspace.
        .library("patched", "", asserts)
        .write(
            "Cargo.toml",
            manifest(
                "vendored",
                "'*'",
                &format!("published = '1'\npatched = '1'\nmember.path = 'member'\n{profile}"),
            ),
        )
        .write(
            "src/main.rs",
            program(
                "",
                "2 + 100 * patched::asserts() + 1000 * member::asserts()",
            )
            .replace("launch());", "launch() + published::launch());"),
        )
        .build("");
    let before = files_in(&vendor);
    // An empty home shows that nothing comes from the registry's cache.
    project
        .cold_cargo("run --release --offline")
        .env("CARGO_HOME", outside.path().join("home"))
        .prints("143");
    assert!(files_in(&vendor) == before);
}
