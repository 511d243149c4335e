//! Each file in the folders here fails to compile, with the messages in the `.stderr` beside it.
//! `TRYBUILD=overwrite` writes those afresh.

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the wording is that of Rust 1.95")]
fn each_misuse_gets_its_message() {
    // SAFETY: this is the only test of the process, and the harness's thread only waits for it.
    unsafe { std::env::set_var("APTUS_SKIP_DEVICE_PASS", "1") };
    trybuild::TestCases::new().compile_fail("tests/*/*.rs");
}
