//! The device pass sees the dependencies, features and profile that the host sees.

use crate::project::{
    HOST, Project, build_script, kernel, manifest, plain_manifest, program, repository,
    shared_target,
};
use crate::run::{is_installed, skip};

/// A library whose `value` is the sum of its enabled features.
pub const FEATURES: &str =
    "[features]\ndefault = ['one']\none = []\ntwo = []\nfour = []\neight = []";
pub const SUM_OF_FEATURES: &str = r#"pub fn value() -> u32 {
    cfg!(feature = "one") as u32 + 2 * cfg!(feature = "two") as u32
        + 4 * cfg!(feature = "four") as u32 + 8 * cfg!(feature = "eight") as u32
}"#;

#[test]
fn workspace_inheritance_features_and_renamed_dependencies() {
    let project = Project::new("inherits", "");
    let [runtime, helper] =
        ["runtime-stub", "build-support"].map(|folder| repository().join(folder));
    let workspace = format!(
        "\u{feff}[workspace]\r\nmembers = ['crates/*']\r\nresolver = '3'\r\n[workspace.package]\r\nedition = '2024'\r\n\
         [workspace.dependencies]\r\ngpu = {{ package = 'aptus', path = {runtime:?} }}\r\n\
         gpu-build = {{ package = 'aptus-build', path = {helper:?} }}\r\n\
         sum = {{ package = 'inherits-sum', path = 'inherits-sum', default-features = false, features = ['two'] }}\r\n"
    );
    let member = "[package]\nname = 'inherits'\nedition.workspace = true\n[build-dependencies]\ngpu-build.workspace = true
        [dependencies]\ngpu.workspace = true\nsum = { workspace = true, optional = true, features = ['four'] }
        [features]\nsummed = ['dep:sum']\nmore = ['sum?/eight']";
    let items = r#"#[cfg(feature = "summed")] use sum::value as chosen; #[cfg(not(feature = "summed"))] fn chosen() -> u32 { 0 }"#;
    project
        .write("Cargo.toml", workspace)
        .library("inherits-sum", FEATURES, SUM_OF_FEATURES)
        .write("crates/app/Cargo.toml", member)
        .write("crates/app/build.rs", "fn main() { gpu_build::compile(); }")
        .write(
            "crates/app/src/main.rs",
            program(items, "chosen()").replace("aptus::", "gpu::"),
        );
    project.cargo("run -p inherits --features more").prints("0");
    project
        .cargo("run -p inherits --features more,summed")
        .prints("14");
}

#[test]
fn a_feature_that_another_package_enables() {
    let project = Project::new(
        "unified",
        "unified-lib.path = 'unified-lib'\nunified-sum = { path = 'unified-sum', features = ['eight'] }\n[features]\nmore = ['unified-sum/two']",
    );
    project
        .library("unified-sum", FEATURES, SUM_OF_FEATURES)
        .kernel_library(
            "unified-lib",
            "unified-sum.path = '../unified-sum'",
            &kernel("", "unified_sum::value()"),
        )
        .write(
            "src/main.rs",
            "fn main() { println!(\"{}\", unified_lib::launch()); }",
        );
    project.cargo("run").prints("9");
    // Cargo runs no build script for this change.
    project.cargo("run --features more").prints("11");
    project.cargo("run").prints("9").never_says("Compiling");
    project.cargo("test --workspace --features more").succeeds();
    project.write(".cargo/config.toml", "alias.go = 'r -qF more'");
    project.cargo("go input.txt -p 80").prints("11");
    project
        .edit("Cargo.toml", "eight", "four")
        .cargo("run")
        .prints("5");
}

#[test]
fn a_helper_that_the_build_script_uses_with_std() {
    // Resolver 1 gives the program the build script's features too, and the kernel must follow.
    for (resolver, expected) in [("1", "1"), ("2", "0")] {
        let rest = format!(
            "std-or-not = {{ path = 'std-or-not', default-features = false }}
             [build-dependencies.std-or-not]\npath = 'std-or-not'\n[workspace]\nresolver = '{resolver}'"
        );
        let project = Project::new(&format!("resolver-{resolver}"), &rest);
        let helper = r#"#![cfg_attr(not(feature = "std"), no_std)] pub fn value() -> u32 { cfg!(feature = "std") as u32 }"#;
        project
            .library(
                "std-or-not",
                "[features]\ndefault = ['std']\nstd = []",
                helper,
            )
            .write(
                "build.rs",
                "fn main() { assert_eq!(std_or_not::value(), 1); aptus_build::compile(); }",
            )
            .main("", "std_or_not::value()");
        project.cargo("run").prints(expected);
    }
}

#[test]
fn build_scripts_and_procedural_macros() {
    let project = Project::new(
        "generated",
        "generated-lib.path = 'generated-lib'\ngenerated-macro.path = 'generated-macro'",
    );
    let generate = |value: &str| {
        format!(
            r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/value.rs", {value}).unwrap();"#
        )
    };
    let include = r#"include!(concat!(env!("OUT_DIR"), "/value.rs"))"#;
    let script = format!(
        r#"fn main() {{
            aptus_build::compile();
            println!("cargo::rustc-check-cfg=cfg(late)\ncargo:rustc-cfg=late\ncargo::rustc-env=WORD=a=bc");
            {}
        }}"#,
        generate("\"20\"")
    );
    let value = format!(
        r#"generated_lib::value() + {include} + generated_macro::hundreds!() + 1000 * cfg!(late) as u32
            + 10000 * env!("WORD").len() as u32 + 100000 * include!(concat!(env!("CARGO_MANIFEST_DIR"), "/data"))"#
    );
    let hundreds = "use proc_macro::TokenStream; #[proc_macro] pub fn hundreds(_: TokenStream) -> TokenStream { \"300\".parse().unwrap() }";
    project
        .library(
            "generated-lib",
            "[lib]\ncrate-type = ['rlib', 'cdylib']",
            &format!("pub fn value() -> u32 {{ {include} }}"),
        )
        .write(
            "generated-lib/build.rs",
            format!(
                "fn main() {{ {} }}",
                generate("std::fs::read(\"input\").unwrap()")
            ),
        )
        .write("generated-lib/input", "1")
        .library("generated-macro", "[lib]\nproc-macro = true", hundreds)
        .write("build.rs", script)
        .write("data", "5")
        .main("", &value);
    project.cargo("run").prints("541321");
    project
        .cargo("run")
        .prints("541321")
        .never_says("Compiling");
    project
        .write("generated-lib/input", "2")
        .cargo("run")
        .prints("541322");
    project
        .edit("generated-macro/src/lib.rs", "300", "700")
        .cargo("run")
        .prints("541722");
}

#[test]
fn the_lock_file_and_patches_of_the_users_workspace_reach_a_kernel_crate_outside_it() {
    if !is_installed("git") {
        return skip("git is not installed");
    }
    let project = Project::new("locked", "");
    let git = |arguments: &str| {
        project
            .run(
                "git",
                &format!(
                    "-C upstream -c user.name=test -c user.email=test@example.com {arguments}"
                ),
            )
            .succeeds()
    };
    let commit = |value| {
        project.write(
            "upstream/src/lib.rs",
            format!("pub fn value() -> u32 {{ {value} }}"),
        );
        git("add .");
        git("commit --no-gpg-sign -m change");
    };
    project.write(
        "upstream/Cargo.toml",
        plain_manifest("upstream", "[workspace]"),
    );
    git("init");
    commit(1);
    let needs = format!(
        "upstream.git = 'file://{}'\nlocked-patched = '1'\n[workspace]",
        project.path("upstream").display()
    );
    let app = "[dependencies]\nlocked-lib.path = '../locked-lib'\n[patch.crates-io]\nlocked-patched.path = '../locked-patched'\n[workspace]";
    project
        .library(
            "locked-patched",
            "[workspace]",
            "pub fn value() -> u32 { 10 }",
        )
        .kernel_library(
            "locked-lib",
            &needs,
            &kernel("", "upstream::value() + locked_patched::value()"),
        )
        .write("app/Cargo.toml", plain_manifest("locked-app", app))
        .write(
            "app/Cargo.lock",
            std::fs::read(project.path("Cargo.lock")).unwrap(),
        )
        .write(
            "app/src/main.rs",
            "fn main() { println!(\"{}\", locked_lib::launch()); }",
        );
    let cargo = |arguments| {
        project
            .cargo(arguments)
            .arg("--manifest-path=app/Cargo.toml")
    };
    cargo("run").prints("11");
    commit(2);
    project.edit("locked-patched/src/lib.rs", "10", "20");
    cargo("run").prints("21");
    cargo("update upstream").succeeds();
    cargo("run").prints("22");
}

#[test]
fn checks_follow_the_profile() {
    let rest = "profiled-lib.path = 'profiled-lib'\n[profile.dev.package.profiled]\noverflow-checks = false
        [profile.release.package.profiled-lib]\ndebug-assertions = true\nopt-level = 1
        [profile.release.package.profiled]\noverflow-checks = true";
    let project = Project::new("profiled", rest);
    let source = r#"use aptus::prelude::*;
        #[kernel] fn checks(_: Item, x: &mut u32) { *x += 2 + cfg!(debug_assertions) as u32 + 10 * profiled_lib::asserts(); }
        fn main() {
            let queue = Queue::new(&Device::cpu()).unwrap();
            for start in [0, u32::MAX] {
                let mut x = queue.buffer(&[start]).unwrap();
                let result = checks::launch(&queue, 1, &mut x).and_then(|()| x.to_vec());
                print!("{:?} ", result.map_err(|error| error.kind()));
            }
        }"#;
    project
        .library(
            "profiled-lib",
            "",
            "pub fn asserts() -> u32 { cfg!(debug_assertions) as u32 }",
        )
        .write("src/main.rs", source);
    project.cargo("run").prints("Ok([13]) Ok([12])");
    project
        .cargo("run --release")
        .prints("Ok([12]) Err(KernelPanicked)");
    project.edit(
        "Cargo.toml",
        "overflow-checks = false",
        "overflow-checks = true",
    );
    project.cargo("run").prints("Ok([13]) Err(KernelPanicked)");
}

#[test]
fn kernel_crates_with_equal_names_that_depend_on_each_other() {
    let rest = "old = { package = 'twin', path = 'old' }\nnew = { package = 'twin', path = 'new' }\n[workspace]\nexclude = ['old', 'new']";
    let project = Project::new("twins", rest);
    for (folder, version, targets) in [("old", "1.0.0", "cpu"), ("new", "2.0.0", "cpu, small")] {
        let items = "#[inline(never)] pub fn has_gpu() -> u32 { any_device_has!(gpu) as u32 + 2 * all_devices_have!(cpu) as u32 }";
        project
            .write(
                &format!("{folder}/Cargo.toml"),
                manifest("twin", "[workspace]").replace("1.0.0", version),
            )
            .write(
                &format!("{folder}/targets.toml"),
                "[targets.small]\nbase = 'compute_75'",
            )
            .write(
                &format!("{folder}/build.rs"),
                build_script(&format!(
                    ".target_file(\"targets.toml\").targets([{targets:?}])"
                )),
            )
            .write(
                &format!("{folder}/src/lib.rs"),
                kernel(items, &version[..1]),
            );
    }
    let main = "fn main() { println!(\"{} {} {}\", old::launch(), new::launch(), launch()); }";
    project.write(
        "src/main.rs",
        kernel("", "10 * old::has_gpu() + new::has_gpu()") + main,
    );
    project.cargo("run").prints("1 2 21");
    project
        .aptus("check")
        .arg(project.executable())
        .succeeds()
        .says("3 kernels");
}

#[test]
fn a_library_whose_source_lies_outside_its_package_and_one_whose_script_is_overridden() {
    let project = Project::new(
        "unusual",
        "unusual-2d.path = 'crates/2d'\nunusual-sys.path = 'unusual-sys'",
    );
    project
        .write(
            "crates/2d/Cargo.toml",
            plain_manifest(
                "unusual-2d",
                "[lib]\nname = 'flat'\npath = '../../common/lib.rs'",
            ),
        )
        .write("common/lib.rs", "pub fn value() -> u32 { 2 }")
        .library(
            "unusual-sys",
            "links = 'unusual'",
            "pub fn value() -> u32 { cfg!(overridden) as u32 }",
        )
        .write("unusual-sys/build.rs", "fn main() {}")
        .write(
            ".cargo/config.toml",
            format!("target.{HOST}.unusual.rustc-cfg = ['overridden']"),
        )
        .main("", "10 * flat::value() + unusual_sys::value()")
        .cargo("run")
        .prints("21");
}

#[test]
fn cargo_install_and_a_shared_library() {
    let project = Project::new("installed", "[lib]\ncrate-type = ['cdylib', 'rlib']");
    let export = "#[unsafe(no_mangle)] pub extern \"C\" fn exported() -> u32 { launch() }";
    project.write("src/lib.rs", kernel(export, "6")).write(
        "src/main.rs",
        "fn main() { println!(\"{}\", installed::exported()); }",
    );
    project
        .cargo("install --debug --locked --path . --root prefix")
        .succeeds();
    project
        .run(project.path("prefix/bin/installed"), "")
        .prints("6");
    project
        .aptus("check")
        .arg(shared_target().join("debug/libinstalled.so"))
        .succeeds()
        .says("1 kernel,");
}
