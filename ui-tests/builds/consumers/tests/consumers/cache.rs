//! Only a kernel whose code changed is compiled again.

use crate::project::{Project, files_in, shared_target};
use crate::tools::clean;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

const PROGRAM: &str = r#"use aptus::prelude::*;
#[kernel]
fn edited(_: Item, out: &mut u32) { *out = 1; }
#[kernel]
fn moved(_: Item, x: &[f64], out: &mut f64) { *out = x[7].sin(); }
fn main() -> aptus::Result<()> {
    let queue = Queue::new(&Device::cpu())?;
    let launched = moved::launch(&queue, 1, &queue.zeroed(1)?, &mut queue.zeroed(1)?);
    let error = launched.and_then(|()| queue.wait()).unwrap_err();
    println!("{}", error.kernel_panic().unwrap().location.line);
    Ok(())
}"#;

fn cached(package: &str) -> BTreeSet<(PathBuf, SystemTime)> {
    let builds = fs::read_dir(shared_target().join("debug/build"))
        .unwrap()
        .map(Result::unwrap);
    let own = builds.filter(|build| {
        build
            .file_name()
            .to_string_lossy()
            .starts_with(&format!("{package}-"))
    });
    own.flat_map(|build| {
        files_in(&build.path())
            .into_keys()
            .map(move |file| build.path().join(file))
    })
    .filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "code")
    })
    .map(|file| (file.clone(), file.metadata().unwrap().modified().unwrap()))
    .collect()
}

#[test]
fn a_damaged_entry_is_made_again_and_tests_share_the_entries() {
    let project = Project::new("damaged", "");
    clean(project.main("", "1"), "");
    project
        .main("", "0x1234_5678")
        .cargo("run")
        .prints("305419896");
    let entries = cached("damaged");
    let [old, new] = [0x1234_5678, 0x1234_5679].map(u32::to_le_bytes);
    let mut changed = 0;
    for (file, _) in &entries {
        let mut bytes = fs::read(file).unwrap();
        while let Some(at) = bytes.windows(4).position(|word| word == old) {
            bytes[at..at + 4].copy_from_slice(&new);
            changed += 1;
        }
        fs::write(file, bytes).unwrap();
    }
    assert!(changed > 0);
    project
        .edit("src/main.rs", "fn main", "\nfn main")
        .cargo("run")
        .prints("305419896");

    let mended = cached("damaged");
    project.cargo("test").succeeds();
    assert_eq!(cached("damaged"), mended);
}

#[test]
fn moved_lines_compile_nothing_and_an_edit_compiles_one_kernel() {
    let project = Project::new("cached", "");
    project
        .write("src/main.rs", PROGRAM)
        .cargo("run")
        .prints("5");
    let before = cached("cached");
    project
        .edit("src/main.rs", "prelude::*;", "prelude::*;\n\n")
        .cargo("run")
        .prints("7");
    assert_eq!(cached("cached"), before);

    project
        .edit("src/main.rs", "*out = 1;", "assert!(*out < 9);\n*out = 2;")
        .cargo("run")
        .prints("8");
    // The kernel's code and its image, for each of the two targets.
    let after = cached("cached");
    assert_eq!(
        (after.difference(&before).count(), after.len()),
        (4, before.len())
    );
}
