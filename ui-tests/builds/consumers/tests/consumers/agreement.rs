//! The device pass uses what the host's rustc uses, or the build fails and names the difference.

use crate::dependencies::{FEATURES, SUM_OF_FEATURES};
use crate::project::{HOST, Project, kernel};

/// The source of a crate whose procedural macro `value!` gives the `u32` that `expression` computes.
pub fn value_macro(items: &str, expression: &str) -> String {
    format!(
        "use proc_macro::TokenStream; {items}
         #[proc_macro] pub fn value(_: TokenStream) -> TokenStream {{ format!(\"{{}}u32\", {expression}).parse().unwrap() }}"
    )
}

pub const MACRO_MANIFEST: &str = "[lib]\nproc-macro = true";

/// An expression with another value in each process.
const RANDOM: &str = "std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) as u32";

#[test]
fn options_for_one_run_of_rustc_reach_that_crate_alone() {
    let project = Project::new("one-rustc", "one-rustc-lib.path = 'one-rustc-lib'");
    let library = "#[macro_export] macro_rules! lent { () => { cfg!(from_a_macro) as u32 } }
        pub fn asserts() -> u32 { cfg!(debug_assertions) as u32 }";
    project.library("one-rustc-lib", "", library).main(
        "",
        "cfg!(chosen) as u32 + 2 * one_rustc_lib::lent!() + 4 * cfg!(debug_assertions) as u32 + 8 * one_rustc_lib::asserts()",
    );
    for (flags, expected) in [
        ("--cfg chosen", "13"),
        ("--cfg=from_a_macro", "14"),
        ("-O", "8"),
    ] {
        project.cargo(&format!("rustc -- {flags}")).succeeds();
        project.run(project.executable(), "").prints(expected);
    }
    project.cargo("run").prints("12");
}

#[test]
fn a_unit_test_has_cfg_test_on_the_device_too() {
    let test = "#[test] fn runs() { assert_eq!(launch(), 1); }";
    let project = Project::new("tested", "");
    project
        .main(test, "cfg!(test) as u32")
        .cargo("run")
        .prints("0");
    project.cargo("test").succeeds().says("1 passed");
}

#[test]
fn a_build_script_runs_once_and_its_random_output_serves_both_passes() {
    let script = |call: &str| {
        format!(
            r#"fn main() {{
                let log = std::fs::File::options().append(true).create(true).open("runs");
                std::io::Write::write_all(&mut log.unwrap(), b"x").unwrap();
                {call}
                let seed = {RANDOM};
                std::fs::write(std::env::var("OUT_DIR").unwrap() + "/seed.rs", format!("{{seed}}u32")).unwrap();
                println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-env=WORD={{seed:010}}");
                for bit in (0..16).filter(|bit| seed >> bit & 1 == 1) {{ println!("cargo::rustc-cfg=bit=\"{{bit}}\""); }}
            }}"#
        )
    };
    let bits = (0..16).map(|bit| format!(" + ((cfg!(bit = \"{bit}\") as u32) << {bit})"));
    let value = format!(
        r#"(include!(concat!(env!("OUT_DIR"), "/seed.rs")) / 3) ^ env!("WORD").bytes().fold(0, |sum, digit| 5 * sum + digit as u32) ^ (0{})"#,
        String::from_iter(bits)
    );
    let project = Project::new("seeded", "seeded-lib.path = 'seeded-lib'");
    project
        .library(
            "seeded-lib",
            "",
            &format!("pub fn value() -> u32 {{ {value} }}"),
        )
        .write("seeded-lib/build.rs", script(""))
        .write("build.rs", script("aptus_build::compile();"))
        .main("", &format!("seeded_lib::value() ^ {value}"));
    project.cargo("run").succeeds();
    project
        .edit("src/main.rs", "/ 3", "/ 7")
        .cargo("run")
        .succeeds();
    for log in ["runs", "seeded-lib/runs"] {
        assert_eq!(std::fs::read(project.path(log)).unwrap(), b"x");
    }
}

#[test]
fn a_source_that_comes_back_with_an_older_time() {
    let project = Project::new("restored", "restored-lib.path = 'restored-lib'");
    project
        .library("restored-lib", "", "pub fn value() -> u32 { 1 }")
        .main("", "restored_lib::value()");
    project.cargo("run").prints("1");
    let restore = |from, to| {
        project.edit("restored-lib/src/lib.rs", from, to);
        project
            .run("touch", "-t 200001010000 restored-lib/src/lib.rs")
            .succeeds();
    };
    restore("{ 1 }", "{ 2 }");
    project.cargo("clean -p restored-lib").succeeds();
    project.cargo("run").prints("2");

    // Cargo keeps the old library, and a new kernel would have the new one.
    restore("{ 2 }", "{ 3 }");
    (project
        .main("", "10 * restored_lib::value()")
        .cargo("run")
        .fails())
    .says("restored-lib/src/lib.rs` has changed since the host's rustc started on `restored_lib`")
    .says("cargo clean -p restored-lib");
    project.cargo("clean -p restored-lib").succeeds();
    project.cargo("run").prints("30");

    // A file that has not changed for long can take the place of another.
    project.write("restored-lib/other/lib.rs", "pub fn value() -> u32 { 4 }");
    project
        .run("touch", "-t 200001010000 restored-lib/other/lib.rs")
        .succeeds();
    project.cargo("clean -p restored-lib").succeeds();
    project.cargo("run").prints("30");
    for (from, to) in [("src", "old"), ("other", "src")] {
        project
            .run("mv", &format!("restored-lib/{from} restored-lib/{to}"))
            .succeeds();
    }
    (project
        .main("", "restored_lib::value()")
        .cargo("run")
        .fails())
    .says("has changed since");
}

#[test]
fn a_source_that_is_only_touched_or_is_mended_by_cargo_fix_is_no_difference() {
    let project = Project::new("touched", "touched-lib.path = 'touched-lib'");
    project
        .library(
            "touched-lib",
            "",
            "pub fn value() -> u32 { let mut one = 1; one }",
        )
        .main("", "touched_lib::value()");
    project
        .cargo("fix --workspace --allow-no-vcs --allow-dirty")
        .succeeds();
    project.edit("touched-lib/src/lib.rs", "let one = 1", "let one = 2");
    project.cargo("build -p touched-lib").succeeds();
    project.run("chmod", "-R u+w .").succeeds();
    project.cargo("run").prints("2");
}

#[test]
fn a_macro_in_a_dependency_sees_no_variable_of_the_packages_build_script() {
    let project = Project::new("leaky", "leaky-lib.path = 'leaky-lib'");
    let script = r#"fn main() { aptus_build::compile(); println!("cargo::rustc-env=SCALE=abc"); }"#;
    project
        .library(
            "leaky-macro",
            MACRO_MANIFEST,
            &value_macro("", r#"std::env::var("SCALE").map_or(1, |word| word.len())"#),
        )
        .library(
            "leaky-lib",
            "[dependencies]\nleaky-macro.path = '../leaky-macro'",
            "pub const N: u32 = leaky_macro::value!();",
        )
        .write("build.rs", script)
        .main("", "leaky_lib::N")
        .cargo("run")
        .prints("1");
}

#[test]
fn a_file_that_is_saved_between_the_passes() {
    let rest = "saved-lib.path = 'saved-lib'\nsaved-macro.path = 'saved-macro'";
    let project = Project::new("saved", rest);
    // The host's rustc has read the modules when it expands this macro, and it has not yet asked for device code.
    let save = r#"fn save() -> u32 {
        let [file, text] = ["SAVED_FILE", "SAVED_TEXT"].map(std::env::var);
        if let (Ok(file), Ok(text), Err(_)) = (file, text, std::env::var("APTUS_IN_DEVICE_PASS")) {
            std::thread::sleep(std::time::Duration::from_millis(50));
            std::fs::write(file, text).unwrap();
        }
        0
    }"#;
    let source = |value| format!("pub fn value() -> u32 {{ {value} }}");
    project.library("saved-lib", "", &source(1)).library(
        "saved-macro",
        MACRO_MANIFEST,
        &value_macro(save, "save()"),
    );
    for (file, hosts, value, sum) in [
        ("src/helper.rs", 10, 20, "21"),
        ("saved-lib/src/lib.rs", 1, 2, "22"),
        // These undo an edit, so the device pass finds what it found the last time.
        ("src/helper.rs", 30, 20, "22"),
        ("saved-lib/src/lib.rs", 3, 2, "22"),
    ] {
        let run = project
            .write(file, source(hosts))
            .main(
                "mod helper;",
                "saved_macro::value!() + helper::value() + saved_lib::value()",
            )
            .cargo("run");
        (run.env("SAVED_FILE", file)
            .env("SAVED_TEXT", source(value))
            .fails())
        .says(&format!(
            "{file}` has changed since the host's rustc started"
        ));
        project.cargo("run").prints(sum);
    }
}

#[test]
fn a_macro_may_write_a_source_again_with_the_same_text() {
    let project = Project::new("rewritten", "rewritten-macro.path = 'rewritten-macro'");
    let text = "pub const N: u32 = 5;";
    // It does not truncate the file, which the device pass's other rustc may be reading.
    let rewrite = format!(
        r#"fn rewrite() -> u32 {{
            let mut file = std::fs::File::options().write(true).open("src/helper.rs").unwrap();
            std::io::Write::write_all(&mut file, b{text:?}).unwrap();
            2
        }}"#
    );
    let value = r#"if std::env::var("REWRITE").is_ok() { rewrite() } else { 1 }"#;
    project
        .library(
            "rewritten-macro",
            MACRO_MANIFEST,
            &value_macro(&rewrite, value),
        )
        .write("src/helper.rs", text)
        .main("mod helper;", "rewritten_macro::value!() + helper::N")
        .cargo("run")
        .prints("6");
    project
        .main("mod helper;", "rewritten_macro::value!() * helper::N")
        .cargo("run")
        .env("REWRITE", "1")
        .prints("10");
}

#[test]
fn the_way_to_panic_is_the_hosts() {
    let project = Project::new("unwinding", "unwinding-lib.path = 'unwinding-lib'");
    let value = r#"cfg!(panic = "unwind") as u32 + 2 * cfg!(panic = "abort") as u32"#;
    project
        .library(
            "unwinding-lib",
            "",
            &format!("pub fn value() -> u32 {{ {value} }}"),
        )
        .main("", &format!("10 * unwinding_lib::value() + {value}"));
    project.cargo("run").prints("11");
    project
        .cargo("run")
        .env("CARGO_PROFILE_DEV_PANIC", "abort")
        .prints("22");
}

#[test]
fn a_level_in_rustflags_turns_off_the_checks_of_both_passes() {
    let rest = "levelled-lib.path = 'levelled-lib'\nlevelled-fast.path = 'levelled-fast'
        [profile.dev.package.levelled-fast]\nopt-level = 2";
    let project = Project::new("levelled", rest);
    let source = "pub fn value() -> u32 { cfg!(debug_assertions) as u32 }";
    project
        .library("levelled-lib", "", source)
        .library("levelled-fast", "", source)
        .main("", "cfg!(debug_assertions) as u32 + 2 * levelled_lib::value() + 4 * levelled_fast::value()")
        .cargo(&format!("run --target {HOST}"))
        .env("RUSTFLAGS", "-Copt-level=1")
        .prints("4");
}

#[test]
fn features_change_under_a_wrapper_that_runs_rustc_outside_cargo() {
    let rest = "served-lib.path = 'served-lib'\nserved-sum.path = 'served-sum'\nserved-macro.path = 'served-macro'
        [features]\nmore = ['served-sum/two', 'served-macro/four']\n[workspace]\nexclude = ['served-lib']";
    let project = Project::new("served", rest);
    project
        .library("served-sum", FEATURES, SUM_OF_FEATURES)
        .library(
            "served-macro",
            &format!("{MACRO_MANIFEST}\n{FEATURES}"),
            &value_macro(&format!("mod sum {{ {SUM_OF_FEATURES} }}"), "sum::value()"),
        )
        .library(
            "served-between",
            "[dependencies]\nserved-sum.path = '../served-sum'",
            "pub use served_sum::value;",
        )
        .kernel_library(
            "served-lib",
            "served-between.path = '../served-between'\nserved-macro.path = '../served-macro'",
            &kernel("", "served_between::value() + 10 * served_macro::value!()"),
        )
        .write(
            "src/main.rs",
            "fn main() { println!(\"{}\", served_lib::launch()); }",
        );
    // As under sccache's server, rustc is an orphan. The pause keeps a dependency unfinished when its users start.
    let server = r#"case $CARGO_CRATE_NAME in served_*) ;; *) exec "$@";; esac
        status=$( ( (sleep 0.1; "$@" >&2; echo $?) & ) )
        sleep 1; exit $status"#;
    let wrapper = project.shell_script("wrapper", server);
    let run = |arguments| project.cargo(arguments).env("RUSTC_WRAPPER", &wrapper);
    run("run").prints("11");
    run("run --features more").prints("53");
    run("run").prints("11").never_says("Compiling");
}

#[test]
fn a_program_and_its_build_script_give_one_kernel_their_own_features() {
    let rest =
        "early-lib.path = 'early-lib'\nearly-sum = { path = 'early-sum', features = ['two'] }
        [build-dependencies.early-lib]\npath = 'early-lib'
        [build-dependencies.early-sum]\npath = 'early-sum'\nfeatures = ['four']";
    Project::new("early", rest)
        .library("early-sum", FEATURES, SUM_OF_FEATURES)
        .kernel_library(
            "early-lib",
            "early-sum.path = '../early-sum'",
            &kernel("", "early_sum::value()"),
        )
        .write(
            "build.rs",
            "fn main() { assert_eq!(early_lib::launch(), 5); }",
        )
        .write(
            "src/main.rs",
            "fn main() { println!(\"{}\", early_lib::launch()); }",
        )
        .cargo("run")
        .prints("3");
}

#[test]
fn a_procedural_macro_has_the_hosts_dependencies_and_reads_the_hosts_files() {
    let rest = "below-macro.path = 'below-macro'\nbelow-lib.path = 'below-lib'
        [build-dependencies.below-sum]\npath = 'below-sum'\nfeatures = ['four']";
    let project = Project::new("below", rest);
    let read = r#"std::fs::read(std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/word").unwrap().len() as u32"#;
    project
        .library("below-sum", FEATURES, SUM_OF_FEATURES)
        .library(
            "below-macro",
            &format!("{MACRO_MANIFEST}\n[dependencies]\nbelow-sum.path = '../below-sum'"),
            &value_macro("", &format!("below_sum::value() * {read}")),
        )
        .library(
            "below-lib",
            "[dependencies]\nbelow-macro.path = '../below-macro'",
            "pub fn value() -> u32 { below_macro::value!() }",
        )
        .write("word", "a")
        .write("below-lib/word", "ab")
        .main("", "below_macro::value!() + 10 * below_lib::value()");
    project.cargo("run").prints("105");
    project
        .write("below-lib/word", "abc")
        .cargo("clean -p below-lib")
        .succeeds();
    project.cargo("run").prints("155");
}

#[test]
fn a_procedural_macro_with_random_output_is_an_error_if_a_kernel_uses_that() {
    let project = Project::new(
        "chance",
        "chance-macro.path = 'chance-macro'\nchance-lib.path = 'chance-lib'",
    );
    project
        // Some templates leave this file, which also marks Cargo's downloads.
        .write(".cargo-ok", "")
        .library("chance-macro", MACRO_MANIFEST, &value_macro("", RANDOM))
        .library(
            "chance-lib",
            "[dependencies]\nchance-macro.path = '../chance-macro'",
            "pub const SEED: u32 = chance_macro::value!();",
        );
    for value in ["chance_macro::value!()", "chance_lib::SEED"] {
        (project.main("", value).cargo("build").fails())
            .says("kernel `chance::answer` comes out differently each time")
            .says("from `chance-macro`");
    }
    let for_the_host = "pub fn seed() -> u32 { chance_macro::value!() ^ chance_lib::SEED }";
    project.main(for_the_host, "1").cargo("run").prints("1");
}
