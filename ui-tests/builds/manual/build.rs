//! Makes a module of each block marked `rust`, named for its page and line.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let (readme, docs) = ("../../../README.md", "../../../docs");
    println!("cargo::rerun-if-changed={readme}\ncargo::rerun-if-changed={docs}");
    let mut pages = vec![PathBuf::from(readme)];
    for entry in fs::read_dir(docs)? {
        pages.push(entry?.path());
    }
    pages.retain(|page| {
        page.is_file() && page.extension().is_some_and(|extension| extension == "md")
    });
    pages.sort();

    let (mut snippets, mut build_scripts, mut programs) =
        (String::new(), String::new(), String::new());
    for page in &pages {
        for (name, code) in rust_blocks(page)? {
            if code.contains("aptus_build") {
                writeln!(build_scripts, "mod {name} {{\n{code}}}")?;
            } else if code.contains("fn main()") {
                writeln!(
                    snippets,
                    "pub mod {name} {{\n{}}}",
                    code.replace("fn main()", "pub fn main()")
                )?;
                writeln!(
                    programs,
                    "#[test]\nfn {name}() -> impl Termination {{ aptus_manual::{name}::main() }}"
                )?;
            } else {
                writeln!(snippets, "mod {name} {{\n{code}}}")?;
            }
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for (file, text) in [
        ("snippets.rs", snippets),
        ("build_scripts.rs", build_scripts),
        ("programs.rs", programs),
    ] {
        fs::write(out.join(file), text)?;
    }
    aptus_build::compile();
    Ok(())
}

fn rust_blocks(page: &Path) -> std::io::Result<Vec<(String, String)>> {
    let text = fs::read_to_string(page)?;
    let stem = page
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .replace('-', "_");
    let mut events = Parser::new(&text).into_offset_iter();
    let mut blocks = Vec::new();
    while let Some((event, place)) = events.next() {
        if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if &*language == "rust")
        {
            let code = events.by_ref().map_while(|(event, _)| match event {
                Event::Text(code) => Some(code.into_string()),
                _ => None,
            });
            let line = text[..place.start].matches('\n').count() + 1;
            blocks.push((format!("{stem}_line_{line}"), code.collect()));
        }
    }
    Ok(blocks)
}
