//! A build does what changed, and nothing else.

use crate::project::{Project, program};

#[test]
fn each_kind_of_edit_reaches_the_device() {
    let project = Project::new("edits", "edits-lib.path = 'edits-lib'");
    let value = r#"helper::value() + edits_lib::value() + option_env!("EDITS_WORD").map_or(0, str::len) as u32"#;
    project
        .library("edits-lib", "", "mod deep; pub use deep::value;")
        .write("edits-lib/src/deep.rs", "pub fn value() -> u32 { 10 }")
        .write("with space/helper.rs", "pub fn value() -> u32 { 100 }")
        .main("#[path = \"../with space/helper.rs\"] mod helper;", value);
    project
        .cargo("run")
        .prints("110")
        .never_says("`edits` (bin");
    project.cargo("run").prints("110").never_says("Compiling");
    project
        .edit("with space/helper.rs", "100", "200")
        .cargo("run")
        .prints("210");
    project
        .edit("edits-lib/src/deep.rs", "10", "20")
        .cargo("run")
        .prints("220");
    project.cargo("run").env("EDITS_WORD", "abc").prints("223");
    project
        .write("src/bin/added.rs", program("", "7"))
        .cargo("run --bin added")
        .prints("7");

    let targets = || {
        project
            .aptus("inspect --json")
            .arg(project.executable())
            .succeeds()
            .json()["bundles"][0]["targets"]
            .to_string()
    };
    assert_eq!(targets(), r#"["cpu","compute_75"]"#);
    project
        .cargo("build")
        .env("APTUS_TARGETS", " CPU , compute_90,cpu\r\n")
        .succeeds();
    assert_eq!(targets(), r#"["cpu","compute_90"]"#);
}

/// A result for a kernel whose code no earlier run of the tests has left in the target directory.
fn unseen_number() -> String {
    (std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u32).to_string()
}

#[test]
fn an_edit_to_host_code_makes_no_new_library() {
    let project = Project::new("host-edit", "");
    let archiver = project.shell_script("logged-ar", "echo >> \"$0.log\"; exec ar \"$@\"");
    let runs = || std::fs::read(project.path("logged-ar.log")).unwrap().len();
    let value = unseen_number();
    project
        .main("", &value)
        .cargo("run")
        .env("AR", &archiver)
        .prints(&value);
    let before = runs();
    project
        .edit("src/main.rs", "\"{}\"", "\"is {}\"")
        .cargo("run")
        .env("AR", &archiver)
        .prints(&format!("is {value}"));
    assert_eq!(runs(), before);
}

#[test]
fn a_build_recovers_from_ctrl_c() {
    let project = Project::new("interrupted", "interrupted-lib.path = 'interrupted-lib'");
    // First while the nested Cargo holds its lock, and then with half of a library written.
    let script = r#"fn main() {
        println!("cargo::rerun-if-changed=build.rs");
        if std::env::var("CARGO_CFG_APTUS_DEVICE").is_ok() && std::env::var("INTERRUPT").is_ok() {
            std::process::Command::new("sh").args(["-c", "kill -INT 0"]).status().unwrap();
        }
    }"#;
    let archiver = project.shell_script("broken-ar", "echo '!<arch>' > draft.a; kill -INT 0");
    let value = unseen_number();
    project
        .library(
            "interrupted-lib",
            "",
            &format!("pub fn value() -> u32 {{ {value} }}"),
        )
        .write("interrupted-lib/build.rs", script)
        .main("", "interrupted_lib::value()");
    for (name, value) in [("INTERRUPT", "1".as_ref()), ("AR", archiver.as_os_str())] {
        let output = project
            .cargo("build")
            .env(name, value)
            .in_own_process_group()
            .finish();
        assert_eq!(output.status, None, "{}", output.text());
    }
    project.cargo("run").prints(&value);
}
