//! Building for SPIR-V and for Intel GPUs, with their tools and without.

use crate::project::Project;
use crate::run::{is_installed, skip};

#[test]
fn a_missing_old_or_failing_llc_is_a_clear_error() {
    let project = Project::new("llc-faults", "");
    project
        .build(".targets([\"cpu\", \"spirv\"])")
        .main("", "1");
    let build = || project.cargo("build").env("APTUS_LLC", project.path("llc"));
    build().fails().says("`APTUS_LLC` names");
    project.shell_script("llc", "echo 'Debian LLVM version 14.0.6'");
    build()
        .fails()
        .says("is from LLVM 14; SPIR-V needs an `llc` from LLVM 22");
    project.shell_script("llc", "echo 'LLVM version 22.1.0 x86-64'");
    build().fails().says("was built without SPIR-V");
    project.shell_script("llc", "echo 'LLVM version 22.1.0 spirv64'; [ $1 = --version ] || { echo out of order >&2; exit 3; }");
    (build().fails())
        .says("cannot compile kernel `llc_faults::answer` for `spirv`")
        .says("llc -O0 -filetype=obj")
        .says("out of order");
}

#[test]
fn an_ocloc_that_does_not_know_a_model_is_a_clear_error() {
    let project = Project::new("ocloc-faults", "");
    project
        .build(".targets([\"intel_gpu_lnl_m\"])")
        .main("", "1");
    project.shell_script("llc", "echo 'LLVM version 22.1.0 spirv64'");
    project.shell_script("ocloc", "echo \"Unknown acronym $2\"; exit 226");
    (project.cargo("build"))
        .env("APTUS_LLC", project.path("llc"))
        .env("APTUS_OCLOC", project.path("ocloc"))
        .fails()
        .says("does not know the GPU `lnl-m` of target `intel_gpu_lnl_m`")
        .says("use the target `spirv`");
}

#[test]
fn one_build_serves_intel_gpus_with_and_without_fp64() {
    if !is_installed("llc-22") || !is_installed("ocloc") {
        let required = std::env::var("APTUS_REQUIRE").unwrap_or_default();
        assert!(
            !required.contains("opencl"),
            "`llc-22` and `ocloc` are required"
        );
        return skip("llc-22 or ocloc is not installed");
    }
    let project = Project::new("intel-gpus", "");
    let kernels = "#[kernel] fn doubles(_: Item, x: &mut f64) {\n*x *= 3.0; }
        #[kernel] fn singles(item: Item, x: &[f32], y: &mut f32) { *y = item.group().reduce(x[item.index()].sin() / y.sqrt(), f32::max); }";
    let targets = ".targets([\"cpu\", \"intel_gpu_pvc\", \"intel_gpu_dg2\", \"intel_gpu_tgllp\"])";
    project
        .build(targets)
        .main(kernels, "1")
        .cargo("run")
        .prints("1");
    let inspect = |options: &str| {
        project
            .aptus(&format!("inspect {options}"))
            .arg(project.executable())
            .succeeds()
    };
    inspect("--kernel singles").never_says("invalid");
    inspect("--kernel doubles --targets intel_gpu_pvc").never_says("invalid");
    for target in ["intel_gpu_dg2", "intel_gpu_tgllp"] {
        inspect(&format!("--kernel doubles --targets {target}"))
            .says("invalid: lacks aspect fp64")
            .says("src/main.rs:3:");
    }
    let images = project.images(&project.executable());
    let binaries = images
        .values()
        .filter(|bytes| bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>"));
    assert_eq!(binaries.count(), 7);
}
