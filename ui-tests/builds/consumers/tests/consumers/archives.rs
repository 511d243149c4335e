//! `cargo aptus archive` and `Build::prebuilt`.

use crate::project::Project;
use std::fs;

#[test]
fn an_archive_serves_exactly_the_build_that_it_was_made_from() {
    let project = Project::new(
        "archived",
        "archived-lib.path = 'archived-lib'\n[features]\nextra = []",
    );
    let items = "#[cfg(feature = \"extra\")] #[kernel] fn extra(_: Item, _: &mut u32) {}";
    project
        .library("archived-lib", "", "pub fn value() -> u32 {\n5 }")
        .write("archived-lib/build.rs", r#"fn main() { println!("cargo:rerun-if-env-changed=FAST"); if std::env::var("FAST").is_ok() { println!("cargo:rustc-cfg=fast"); } }"#)
.build(".prebuilt(\"kernels.aptus\")")
        .main(items, "archived_lib::value()");
    let without_tools = |arguments| project.cargo(arguments).env("APTUS_LLVM", "absent");
    let is_refused = |arguments, difference| {
        (without_tools(arguments).fails())
            .says("kernel `archived::answer` has no device code: the archive `kernels.aptus` does not fit")
            .says(difference)
            .says("cargo aptus archive --output kernels.aptus");
    };
    without_tools("build")
        .fails()
        .says("cannot read")
        .says("cargo aptus archive");

    project
        .aptus("archive")
        .succeeds()
        .says_times(2, "1 kernel for cpu, compute_75");
    project
        .aptus("check kernels.aptus --targets compute_75")
        .succeeds();
    project
        .aptus("inspect kernels.aptus")
        .succeeds()
        .says("archived::answer");
    without_tools("run").prints("5");
    without_tools("run --release").prints("5");

    project.cargo("test").succeeds();
    (without_tools("test").fails())
        .says("has no kernel of this crate")
        .says("`.tests(true)`");
    project.build(".prebuilt(\"tests.aptus\").tests(true)");
    project
        .aptus("archive --profile dev --output tests.aptus")
        .succeeds();
    without_tools("test").succeeds();
    project.build(".prebuilt(\"kernels.aptus\")");

    without_tools("build")
        .env("FAST", "1")
        .fails()
        .says("for `archived-lib` the options");

    // As a checkout with other line ends has it.
    project.edit("archived-lib/src/lib.rs", "\n", "\r\n");
    without_tools("run").prints("5");
    project.edit("archived-lib/src/lib.rs", "5", "6");
    is_refused("build", "`archived-lib/src/lib.rs` has changed");
    project.edit("archived-lib/src/lib.rs", "6", "5");

    is_refused(
        "build --features extra",
        "kernel `archived::extra` has no device code",
    );
    let appended = project
        .aptus("archive --append --profile dev --features extra --json")
        .succeeds()
        .json();
    assert_eq!(appended["bundles"].as_array().unwrap().len(), 3);
    without_tools("run --features extra").prints("5");
    without_tools("build")
        .env("APTUS_TARGETS", "cpu")
        .fails()
        .says("it has the targets `compute_75,cpu` and this build has `cpu`");

    project.edit("src/main.rs", "out: &mut u32", "out: &mut  u32");
    is_refused("build", "`archived/src/main.rs` has changed");

    let mut bytes = fs::read(project.path("kernels.aptus")).unwrap();
    project.write("kernels.aptus", &bytes[..bytes.len() / 2]);
    without_tools("build")
        .fails()
        .says("the device archive is truncated");
    bytes[2000] ^= 1;
    project.write("kernels.aptus", bytes);
    without_tools("build")
        .fails()
        .says("its checksum does not match");
    project
        .aptus("archive --output Cargo.toml")
        .exits_with(2)
        .says("is not a device archive");
}
