fn main() {
    // SAFETY: there is no other thread yet. The tests are about the default targets.
    unsafe { std::env::remove_var("APTUS_TARGETS") };
    aptus_build::compile();
}
