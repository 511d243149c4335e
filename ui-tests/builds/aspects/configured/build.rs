use aptus_build::{Build, Split};

fn main() {
    // SAFETY: there is no other thread yet. The tests are about the targets below.
    unsafe { std::env::remove_var("APTUS_TARGETS") };
    Build::new()
        .target_file("targets.toml")
        .targets(["small", "compute_50"])
        .split(Split::PerKernel)
        .emulate_fp64_conversions(true)
        .fp_accuracy("low:sin,cos")
        .fp_accuracy("medium")
        .compile();
}
