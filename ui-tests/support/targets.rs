//! The targets of the suites that run kernels. Their build scripts share this file.

/// Compiles for `usual`, and for SPIR-V too if `APTUS_REQUIRE` names OpenCL.
pub fn compile(build: &mut aptus_build::Build, usual: &[&str]) {
    println!("cargo::rerun-if-env-changed=APTUS_REQUIRE");
    let required = std::env::var("APTUS_REQUIRE").unwrap_or_default();
    let spirv = required
        .to_lowercase()
        .contains("opencl")
        .then_some("spirv");
    build.targets(usual.iter().copied().chain(spirv)).compile();
}
