fn main() {
    // No kernel but one in `tests/levels.rs` depends on the crate's choice.
    aptus_build::Build::new()
        .fp_accuracy("low:exp2")
        .tests(true)
        .compile();
}
