//! Each way in which Cargo builds a kernel package for another, and what happens if its records cannot be read.

use crate::dependencies::{FEATURES, SUM_OF_FEATURES};
use crate::project::{
    Project, build_script, files_in, kernel, plain_manifest, repository, shared_target,
};
use crate::run::{is_installed, skip};

const MAIN: &str = "fn main() { println!(\"{}\", lib::launch()); }";

#[test]
fn both_layouts_of_the_build_folder_give_cargo_install_the_applications_features() {
    let rest = "lib = { package = 'laid-out-lib', path = 'laid-out-lib' }\nlaid-out-sum = { path = 'laid-out-sum', features = ['two'] }";
    let project = Project::new("laid-out", rest);
    project
        .library(
            "laid-out-sum",
            FEATURES,
            &SUM_OF_FEATURES.replacen("cfg!", "10 * cfg!(scripted) as u32 + cfg!", 1),
        )
        .write(
            "laid-out-sum/build.rs",
            "fn main() { println!(\"cargo::rustc-cfg=scripted\"); }",
        )
        .kernel_library(
            "laid-out-lib",
            "laid-out-sum.path = '../laid-out-sum'",
            &kernel("", "laid_out_sum::value()"),
        )
        .write("src/main.rs", MAIN);
    // From Rust 1.100, Cargo has no `-L` for a direct dependency. This wrapper drops those that an older one gives.
    let without_direct = r#"[ "$CARGO_CRATE_NAME" = laid_out_lib ] || exec "$@"
        all="$*"; program=$1; shift; count=$#
        while [ $count -gt 0 ]; do
            case "$1 $2" in "-L dependency="*/out) case $all in *"=${2#*=}/lib"*) shift 2; count=$((count - 2)); continue;; esac;; esac
            set -- "$@" "$1"; shift; count=$((count - 1))
        done
        exec "$program" "$@""#;
    let wrapper = project.shell_script("wrapper", without_direct);
    let install = "install --debug --locked --force --path . --root prefix";
    let new_target = shared_target().join("new-layout");
    let new_layout = (project.cargo(install).env("CARGO_TARGET_DIR", &new_target))
        .env("RUSTC_WRAPPER", wrapper)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    for run in [project.cargo(install), new_layout] {
        run.succeeds();
        project
            .run(project.path("prefix/bin/laid-out"), "")
            .prints("13");
    }
    if new_target.join("debug/.fingerprint").exists() {
        return skip("this Cargo has only the old layout");
    }
    let compiled =
        Vec::from_iter(files_in(&new_target.join("debug/aptus-device-pass")).into_keys());
    let has = |name| (compiled.iter()).any(|file| file.to_string_lossy().starts_with(name));
    assert!(
        has("liblaid_out_sum-") && !has("libsyn-") && !has("libaptus_build-"),
        "{compiled:?}"
    );
}

#[test]
fn a_record_that_cannot_be_read_is_an_error() {
    let project = Project::new("unrecorded", "unrecorded-lib.path = 'unrecorded-lib'");
    project
        .library("unrecorded-lib", "", "pub fn value() -> u32 { 1 }")
        .main("", "unrecorded_lib::value()");
    for (damage, error) in [
        ("echo '{}' > $file", "has an unknown form"),
        (
            "rm $file",
            "Cargo has no record of compiling `unrecorded_lib`",
        ),
    ] {
        let script = format!(
            r#"if [ "$CARGO_CRATE_NAME" = unrecorded ]; then
                for file in $(find "$CARGO_TARGET_DIR/debug" -name lib-unrecorded_lib.json); do {damage}; done
            fi
            exec "$@""#
        );
        project.cargo("clean -p unrecorded-lib").succeeds();
        (project
            .cargo("check")
            .env("RUSTC_WRAPPER", project.shell_script("wrapper", &script))
            .fails())
        .says("cannot tell how the host's build compiled the dependencies")
        .says(error);
    }
}

/// A package whose `value` shows its features, its version and its checks.
fn sum(version: &str) -> String {
    let hundreds = &version[2..3];
    SUM_OF_FEATURES.replacen(
        "cfg!",
        &format!("100 * {hundreds} + 10 * cfg!(debug_assertions) as u32 + cfg!"),
        1,
    )
}

/// A package's name, its version, the rest of its manifest, and the name and text of each other file.
type Release<'a> = (&'a str, &'a str, &'a str, &'a [(&'a str, &'a str)]);

/// Publishes `listed-lib`, whose kernel calls `listed-sum`, in a registry. Returns the options that make Cargo use it.
fn registry(project: &Project, more: &[Release]) -> &'static str {
    let lib = "[build-dependencies]\naptus-build = '*'\n[dependencies]\naptus = '*'\nlisted-sum = { version = '1', registry = 'ours' }";
    let (script, source) = (build_script(""), kernel("", "listed_sum::value()"));
    let (old, new) = (sum("1.1.0"), sum("1.2.0"));
    let usual: [Release; 3] = [
        ("listed-sum", "1.1.0", FEATURES, &[("src/lib.rs", &*old)]),
        ("listed-sum", "1.2.0", FEATURES, &[("src/lib.rs", &*new)]),
        (
            "listed-lib",
            "1.0.0",
            lib,
            &[("build.rs", &*script), ("src/lib.rs", &*source)],
        ),
    ];
    for (name, version, rest, files) in usual.iter().chain(more) {
        let manifest = plain_manifest(name, rest).replacen("1.0.0", version, 1);
        let marks = [
            ("Cargo.toml", manifest.as_str()),
            ("Cargo.toml.orig", ""),
            (".cargo-checksum.json", r#"{"files":{}}"#),
        ];
        for (file, content) in marks.iter().chain(*files) {
            project.write(&format!("packages/{name}-{version}/{file}"), content);
        }
    }
    let [runtime, helper] =
        ["runtime-stub", "build-support"].map(|folder| repository().join(folder));
    let configuration = format!(
        "registries.ours.index = 'file:///ours'\nsource.here.directory = {:?}
         source.ours = {{ registry = 'file:///ours', replace-with = 'here' }}
         [patch.crates-io]\naptus.path = {runtime:?}\naptus-build.path = {helper:?}",
        project.path("packages")
    );
    project.write("registry.toml", configuration);
    "--config registry.toml --locked --debug --root prefix"
}

/// The rest of the manifest of a program that wants an old `listed-sum`, with another feature and without assertions.
const APPLICATION: &str =
    "[dependencies]\nlib = { package = 'listed-lib', version = '1', registry = 'ours' }
    listed-sum = { version = '=1.1.0', registry = 'ours', features = ['four'] }
    [profile.dev.package.listed-sum]\ndebug-assertions = false";

#[test]
fn cargo_install_from_a_registry() {
    let project = Project::new("registry", "");
    let lock = std::fs::read_to_string(project.path("Cargo.lock")).unwrap();
    let files = [("src/main.rs", MAIN), ("Cargo.lock", &lock)];
    let older = APPLICATION.replace("= false", "= true");
    let options = registry(
        &project,
        &[
            ("listed-app", "0.9.0", &older, &files),
            ("listed-app", "1.0.0", APPLICATION, &files),
        ],
    );
    let install = |name| {
        project.cargo(&format!(
            "install {name} --registry ours --offline {options}"
        ))
    };
    install("listed-app@1.0.0").succeeds();
    project
        .run(project.path("prefix/bin/listed-app"), "")
        .prints("105");
    // With another profile nothing of that build is left, and Cargo does not say which of the two it has chosen.
    (install("listed-app --force --config profile.dev.package.listed-lib.codegen-units=3").fails())
        .says("give `listed-sum` different checks");
}

#[test]
fn cargo_install_from_git() {
    if !is_installed("git") {
        return skip("git is not installed");
    }
    let project = Project::new("from-git", "");
    let options = registry(&project, &[]);
    project
        .write(
            "cloned-app/Cargo.toml",
            plain_manifest("cloned-app", APPLICATION),
        )
        .write(
            "cloned-app/Cargo.lock",
            std::fs::read(project.path("Cargo.lock")).unwrap(),
        )
        .write("cloned-app/src/main.rs", MAIN);
    for arguments in [
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit --no-gpg-sign -m all",
    ] {
        project
            .run("git", &format!("-C cloned-app {arguments}"))
            .succeeds();
    }
    let url = format!("file://{}", project.path("cloned-app").display());
    project
        .cargo(&format!("install --git {url} {options}"))
        .succeeds();
    project
        .run(project.path("prefix/bin/cloned-app"), "")
        .prints("105");
}
