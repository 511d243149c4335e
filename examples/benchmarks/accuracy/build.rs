#[path = "../../../ui-tests/support/targets.rs"]
mod targets;

fn main() {
    // No kernel but one in `tests/levels.rs` depends on the crate's choice.
    let mut build = aptus_build::Build::new();
    targets::compile(build.fp_accuracy("low:exp2"), &["cpu", "compute_75"]);
}
