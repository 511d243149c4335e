//! Imports run one way. Cargo enforces that between crates, and this test between the modules of this one and of the compiler.

use std::fs;
use std::path::{Path, PathBuf};

/// Layers that a module may not use, although they lie below it or beside it.
const FORBIDDEN: &[(&str, &[&str])] = &[
    ("backend/cpu", &["front", "backend::cuda", "backend::spirv"]),
    ("backend/cuda", &["front", "backend::cpu", "backend::spirv"]),
    ("backend/spirv", &["front", "backend::cpu", "backend::cuda"]),
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => {
            Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.to_owned()))
        }
    }
}

/// The paths from the crate's root that a file names outside its comments and its tests.
fn paths_in(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text
        .split("#[cfg(test)]\nmod tests {")
        .next()
        .unwrap()
        .lines();
    let code = String::from_iter(code.filter(|line| !line.trim_start().starts_with("//")));
    let depth = file
        .components()
        .rev()
        .take_while(|part| part.as_os_str() != "src")
        .count();
    let to_root = "super::".repeat(depth - usize::from(file.ends_with("mod.rs")));
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let paths = |rest: &str| {
        let list = rest
            .strip_prefix('{')
            .and_then(|list| list.split('}').next());
        let starts = list.map_or(vec![rest], |list| {
            list.split_terminator(',').map(str::trim).collect()
        });
        Vec::from_iter(
            starts
                .iter()
                .map(|start| start.chars().take_while(|&c| is_in_path(c)).collect()),
        )
    };
    code.replace(&to_root, "crate::")
        .split("crate::")
        .skip(1)
        .flat_map(paths)
        .collect()
}

#[test]
fn each_module_imports_only_those_declared_above_it() {
    for folder in ["src", "compiler/src"] {
        check(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    }
}

fn check(root: &Path) {
    let declarations = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers = Vec::from_iter(
        (declarations.lines()).filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')),
    );
    let mut wrong = Vec::new();
    for file in sources(root) {
        let name = file.strip_prefix(root).unwrap().with_extension("");
        let Some(own) = layers.iter().position(|layer| name.starts_with(layer)) else {
            assert_eq!(name, Path::new("lib"));
            continue;
        };
        let forbidden = FORBIDDEN
            .iter()
            .filter(|(module, _)| name.starts_with(module));
        let forbidden = Vec::from_iter(forbidden.flat_map(|(_, layers)| layers.iter()));
        for path in paths_in(&file)
            .into_iter()
            .filter(|_| !name.ends_with("tests") && !name.ends_with("testing"))
        {
            let is_below = layers[..=own]
                .iter()
                .any(|layer| path.split("::").next() == Some(layer));
            if !is_below || forbidden.iter().any(|&layer| path.starts_with(layer)) {
                wrong.push(format!("{} uses `crate::{path}`", name.display()));
            }
        }
    }
    assert!(layers.len() > 5 && wrong.is_empty(), "{}", wrong.join("\n"));
}
