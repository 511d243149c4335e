//! The host-object check, in `cargo aptus check` and in `Build::object`.

use crate::project::{Project, kernel, shared_target};
use std::fs;

/// Copies a library to `name` without the members that hold device code.
fn without_images(project: &Project, library: &std::path::Path, name: &str, members: &str) {
    project.write(name, fs::read(library).unwrap());
    project.run("ar", &format!("d {name} {members}")).succeeds();
}

#[test]
fn kernels_that_lost_their_images_are_all_named() {
    let maker = Project::new("maker", "[lib]\ncrate-type = ['rlib']");
    maker
        .write(
            "src/lib.rs",
            kernel("#[kernel] pub fn other(_: Item, _: &mut f32) {}", "1"),
        )
        .cargo("build")
        .succeeds();
    let rlib = shared_target().join("debug/libmaker.rlib");
    maker
        .aptus("check --targets cpu,compute_75")
        .arg(&rlib)
        .succeeds()
        .says("2 kernels, none without");
    maker
        .aptus("check --targets cpu,SM_90")
        .arg(&rlib)
        .exits_with(1)
        .says_times(2, "has no device code for sm_90");

    without_images(&maker, &rlib, "no-cpu-code.a", "aptus1.o");
    maker.aptus("check no-cpu-code.a").exits_with(1);
    without_images(&maker, &rlib, "bare.rlib", "aptus0.o");
    let names_both = |output: crate::run::Output| {
        output
            .says("kernel `maker::other` (src/lib.rs:2:18)")
            .says("kernel `maker::answer`")
            .says("bare.rlib");
    };
    names_both(maker.aptus("check bare.rlib").exits_with(1));
    assert_eq!(
        maker.aptus("check bare.rlib --json").exits_with(1).json()["unaccompanied"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    maker.run("ar", "x").arg(&rlib).arg("aptus0.o").succeeds();
    maker.aptus("check bare.rlib aptus0.o").succeeds();

    let user = Project::new("object-user", "");
    let object = |file| format!(".object({:?})", maker.path(file));
    user.main("", "2").build(&object("bare.rlib"));
    names_both(user.cargo("build").fails());
    user.build(&(object("bare.rlib") + &object("aptus0.o")))
        .cargo("run")
        .prints("2");
    user.cargo("build")
        .env("APTUS_TARGETS", "cpu,compute_90")
        .fails()
        .says_times(2, "has no device code for compute_90");

    // The images of other source are no company, though they have the same kernels.
    maker
        .edit("src/lib.rs", "{ 1 }", "{ 3 }")
        .cargo("build")
        .succeeds();
    names_both(maker.aptus("check bare.rlib").arg(&rlib).exits_with(1));
}

#[test]
fn a_static_library_with_kernels_is_linked_and_runs() {
    let maker = Project::new("static-maker", "[lib]\ncrate-type = ['staticlib']");
    let export = "#[unsafe(no_mangle)] pub extern \"C\" fn from_library() -> u32 { launch() }";
    maker
        .write("src/lib.rs", kernel(export, "8"))
        .cargo("build")
        .succeeds();
    let user = Project::new("static-user", "");
    user.build(&format!(".object({:?})", shared_target().join("debug/libstatic_maker.a")))
        .write("src/main.rs", "unsafe extern \"C\" { safe fn from_library() -> u32; } fn main() { println!(\"{}\", from_library()); }");
    user.cargo("run").prints("8");
}

#[test]
fn records_survive_lto_and_stripping() {
    let rest = "optimised-lib.path = 'optimised-lib'\n[profile.release]\nlto = 'fat'\nstrip = 'symbols'\n[profile.release.build-override]\nstrip = 'debuginfo'";
    let project = Project::new("optimised", rest);
    let main = "fn main() { assert_eq!(aptus::KernelId::all().count(), 2); println!(\"{} {}\", launch(), optimised_lib::launch()); }";
    project
        .kernel_library("optimised-lib", "", &kernel("", "2"))
        .write("src/main.rs", kernel("", "1") + main);
    let messages = project
        .cargo("build --release --message-format=json")
        .succeeds()
        .stdout;
    let executable = shared_target().join("release/optimised");
    project.run(&executable, "").prints("1 2");
    project
        .aptus("check")
        .arg(&executable)
        .succeeds()
        .says("2 kernels, none without");
    project
        .aptus("inspect")
        .arg(&executable)
        .succeeds()
        .says("optimised::answer")
        .says("optimised_lib::answer");

    let rlib = messages
        .split('"')
        .find(|text| text.contains("liboptimised_lib-") && text.ends_with(".rlib"))
        .unwrap();
    project
        .aptus("check")
        .arg(rlib)
        .succeeds()
        .says("1 kernel, none without");
    without_images(&project, rlib.as_ref(), "bare.rlib", "aptus0.o");
    project
        .aptus("check bare.rlib")
        .exits_with(1)
        .says("kernel `optimised_lib::answer`");
}
