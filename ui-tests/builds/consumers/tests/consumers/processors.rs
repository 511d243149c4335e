//! `-Ctarget-cpu`, `-Ctarget-feature` and other flags for the host.

use crate::project::{HOST, Project, shared_target};
use crate::run::Run;
use crate::tools::{FLOATS, clean};

const FLAGS: [&str; 5] = [
    "-Cinstrument-coverage",
    "-C",
    "target-cpu=native",
    "--cfg",
    "chosen",
];

/// With `--target`, the flags do not rebuild the build helper.
fn run(project: &Project) -> Run {
    (project.cargo(&format!("run --target {HOST}"))).env("LLVM_PROFILE_FILE", "/dev/null")
}

#[test]
fn flags_change_no_code_that_does_not_test_them() {
    let project = Project::new("flagged", "");
    let executable = shared_target().join(HOST).join("debug/flagged");
    project.main(FLOATS, "1");
    run(&project).prints("1");
    let plain = project.images(&executable);
    let check = |run: Run| {
        clean(&project, &format!("--target {HOST}"));
        run.prints("1");
        assert!(project.images(&executable) == plain);
    };
    check(run(&project).env("RUSTFLAGS", FLAGS.join(" ")));
    check(run(&project).env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f")));
    project.write(".cargo/config.toml", format!("build.rustflags = {FLAGS:?}"));
    check(run(&project));
    project.main("", "cfg!(chosen) as u32");
    run(&project).prints("1");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_crate_sees_the_hosts_features_unless_it_asks_at_run_time() {
    if !is_x86_feature_detected!("fma") {
        return crate::run::skip("this processor has no FMA");
    }
    let rest = "native-lib.path = 'native-lib'\nnative-asker.path = 'native-asker'";
    let project = Project::new("native", rest);
    let has_fma = r#"cfg!(target_feature = "fma") as u32"#;
    let asker = r#"pub fn checksum(x: u32) -> u32 {
        if native_question::has_crc!() { return unsafe { std::arch::x86_64::_mm_crc32_u32(0, x) } }
        (0..32).fold(x, |sum, _| (sum >> 1) ^ (0x82f63b78 * (sum & 1)))
    }"#;
    // A crate of the user's that both asks and tests may do so for unrelated reasons.
    let library = format!(
        r#"pub fn value() -> u32 {{ {has_fma} }} pub fn asks() -> bool {{ is_x86_feature_detected!("sha") }}"#
    );
    project
        .library("native-lib", "", &library)
        .library("native-question", "", r#"#[macro_export] macro_rules! has_crc { () => { is_x86_feature_detected!("sse4.2") } }"#)
        .library("native-asker", "[dependencies]\nnative-question.path = '../native-question'", asker)
        .main(
            "",
            &format!("{has_fma} + 2 * native_lib::value() + 4 * (native_asker::checksum(1) >> 28)"),
        );
    run(&project).prints("52");
    run(&project).env("RUSTFLAGS", FLAGS.join(" ")).prints("55");
}
