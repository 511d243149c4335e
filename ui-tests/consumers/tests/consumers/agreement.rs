//! What a build script cannot foresee still reaches the device pass, or fails the build.

use crate::dependencies::{FEATURES, SUM_OF_FEATURES};
use crate::project::{HOST, Project, build_script, kernel, plain_manifest, repository};

#[test]
fn a_cfg_or_a_check_for_one_run_of_rustc_is_an_error() {
    let project = Project::new("one-rustc", "one-rustc-lib.path = 'one-rustc-lib'");
    let library = "#[macro_export] macro_rules! lent { () => { cfg!(from_a_macro) as u32 } }";
    project.library("one-rustc-lib", "", library).main(
        "// coverage",
        "cfg!(chosen) as u32 + one_rustc_lib::lent!()",
    );
    project.cargo("run").prints("0");
    for (flags, error) in [
        ("--cfg chosen", "`chosen` is set for the host's rustc"),
        ("--cfg=from_a_macro", "`from_a_macro` is set for the host's"),
        ("-O", "`debug_assertions` is set for the device pass"),
    ] {
        (project.cargo(&format!("rustc -- {flags}")).fails())
            .says("kernel `one_rustc::answer` has no device code")
            .says(error);
    }
    project.cargo("rustc -- --cfg coverage").succeeds();
    project.cargo("run").prints("0");
}

#[test]
fn an_ordinary_build_needs_no_replay() {
    let project = Project::new("unreplayed", "[features]\ndefault = ['some']\nsome = []");
    let script = r#"fn main() {
        assert!(std::env::var_os("APTUS_REPLAY_FOR").is_none());
        aptus_build::compile();
        println!("cargo::rustc-check-cfg=cfg(late, values(any()))\ncargo::rustc-cfg=late=\"a b\"");
    }"#;
    project.write("build.rs", script).main("", "1");
    project.cargo("run").prints("1");
    project.main("", "2").cargo("test").succeeds();
}

#[test]
fn a_level_in_rustflags_turns_off_the_checks_of_both_passes() {
    let project = Project::new("levelled", "");
    project
        .main("", "cfg!(debug_assertions) as u32")
        .cargo(&format!("run --target {HOST}"))
        .env("RUSTFLAGS", "-Copt-level=1")
        .prints("0");
}

#[test]
fn features_change_under_a_wrapper_that_runs_rustc_outside_cargo() {
    let rest = "served-lib.path = 'served-lib'\nserved-sum.path = 'served-sum'\nserved-macro.path = 'served-macro'
        [features]\nmore = ['served-sum/two', 'served-macro/four']";
    let project = Project::new("served", rest);
    let sum_macro = format!(
        "use proc_macro::TokenStream; mod sum {{ {SUM_OF_FEATURES} }}
         #[proc_macro] pub fn value(_: TokenStream) -> TokenStream {{ sum::value().to_string().parse().unwrap() }}"
    );
    project
        .library("served-sum", FEATURES, SUM_OF_FEATURES)
        .library(
            "served-macro",
            &format!("[lib]\nproc-macro = true\n{FEATURES}"),
            &sum_macro,
        )
        .library(
            "served-between",
            "[dependencies]\nserved-sum.path = '../served-sum'",
            "pub use served_sum::value;",
        )
        .kernel_library(
            "served-lib",
            "served-between.path = '../served-between'\nserved-macro.path = '../served-macro'",
            &kernel("", "served_between::value() + 10 * served_macro::value!()"),
        )
        .write(
            "src/main.rs",
            "fn main() { println!(\"{}\", served_lib::launch()); }",
        );
    // As under sccache's server, rustc is an orphan. The pause keeps a dependency unfinished when its users start.
    let server = r#"case $CARGO_CRATE_NAME in served_*) ;; *) exec "$@";; esac
        status=$( ( (sleep 0.1; "$@" >&2; echo $?) & ) )
        sleep 1; exit $status"#;
    let wrapper = project.shell_script("wrapper", server);
    let run = |arguments| project.cargo(arguments).env("RUSTC_WRAPPER", &wrapper);
    run("run").prints("11");
    run("run --features more").prints("53");
    run("run").prints("11").never_says("Compiling");
    // Without the wrapper, `cargo tree` tells the same.
    project
        .edit("served-lib/src/lib.rs", "10 *", "100 *")
        .cargo("run --features more")
        .prints("503");
}

#[test]
fn a_build_script_that_launches_a_kernel_gives_it_its_own_features() {
    let rest = "early-sum = { path = 'early-sum', features = ['two'] }
        [build-dependencies.early-lib]\npath = 'early-lib'
        [build-dependencies.early-sum]\npath = 'early-sum'\nfeatures = ['four']";
    Project::new("early", rest)
        .library("early-sum", FEATURES, SUM_OF_FEATURES)
        .kernel_library(
            "early-lib",
            "early-sum.path = '../early-sum'",
            &kernel("", "early_sum::value()"),
        )
        .write(
            "build.rs",
            "fn main() { assert_eq!(early_lib::launch(), 5); }",
        )
        .write("src/main.rs", "fn main() {}")
        .cargo("build")
        .succeeds();
}

#[test]
fn cargo_install_from_a_registry_that_has_newer_versions() {
    let project = Project::new("registry", "");
    let publish = |name: &str, version: &str, rest: &str, files: &[(&str, &str)]| {
        let manifest = plain_manifest(name, rest).replacen("1.0.0", version, 1);
        let usual = [
            ("Cargo.toml", manifest.as_str()),
            ("Cargo.toml.orig", ""),
            (".cargo-checksum.json", r#"{"files":{}}"#),
        ];
        for (file, content) in usual.iter().chain(files) {
            project.write(&format!("packages/{name}-{version}/{file}"), content);
        }
    };
    for (version, hundreds) in [("1.0.0", "100"), ("1.1.0", "200")] {
        let source = SUM_OF_FEATURES.replacen("cfg!", &format!("{hundreds} + cfg!"), 1);
        publish("listed-sum", version, FEATURES, &[("src/lib.rs", &source)]);
    }
    publish(
        "listed-lib",
        "1.0.0",
        "[build-dependencies]\naptus-build = '*'\n[dependencies]\naptus = '*'
         listed-sum = { version = '1', registry = 'ours' }",
        &[
            ("build.rs", &build_script("")),
            ("src/lib.rs", &kernel("", "listed_sum::value()")),
        ],
    );
    publish(
        "listed-app",
        "1.0.0",
        "[dependencies]\nlisted-lib = { version = '1', registry = 'ours' }
         listed-sum = { version = '=1.0.0', registry = 'ours', features = ['four'] }
         [profile.dev.package.listed-lib]\noverflow-checks = false",
        &[
            (
                "src/main.rs",
                "fn main() { println!(\"{}\", listed_lib::launch()); }",
            ),
            (
                "Cargo.lock",
                &std::fs::read_to_string(project.path("Cargo.lock")).unwrap(),
            ),
        ],
    );
    let [runtime, helper] =
        ["runtime-stub", "build-support"].map(|folder| repository().join(folder));
    let configuration = format!(
        "registries.ours.index = 'file:///ours'\nsource.here.directory = {:?}
         source.ours = {{ registry = 'file:///ours', replace-with = 'here' }}
         [patch.crates-io]\naptus.path = {runtime:?}\naptus-build.path = {helper:?}",
        project.path("packages")
    );
    project
        .write("registry.toml", configuration)
        .cargo("install listed-app --registry ours --config registry.toml --offline --locked --debug --root prefix")
        .succeeds();
    project
        .run(project.path("prefix/bin/listed-app"), "")
        .prints("105");
}
