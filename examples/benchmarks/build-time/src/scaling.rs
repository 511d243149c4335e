//! Shows how analysis and splitting grow with the number of kernels and the depth of their calls.

use crate::Project;
use crate::measure::cost_of;
use anyhow::Result;
use std::fs;

/// The second call finds the bitcode and all compiled code in place, and its changed setting makes
/// it repeat the rest: linking, analysis, splitting and bundling.
const BUILD_SCRIPT: &str = r#"fn main() {
    aptus_build::compile();
    let start = std::time::Instant::now();
    aptus_build::Build::new().strict(true).compile();
    std::fs::write("seconds", start.elapsed().as_secs_f64().to_string()).unwrap();
}"#;

const HELPERS: usize = 20;

/// Kernels that each call three of a few helpers, of which some use `f64`.
fn wide(kernels: usize) -> String {
    let helpers = (0..HELPERS).map(|index| {
        let float = if index % 7 == 0 { "f64" } else { "f32" };
        format!("fn helper{index}(x: &[f32]) -> f32 {{ (x[{index}] as {float} * 0.{index}1 + 1.0) as f32 }}\n")
    });
    let kernels = (0..kernels).map(|index| {
        let calls = [1, 3, 7].map(|step| format!("helper{}(x)", index / step % HELPERS));
        format!("#[kernel]\nfn kernel{index}(_: Item, x: &[f32], y: &mut f32) {{ *y = {index}.0 + {} }}\n", calls.join(" * "))
    });
    helpers.chain(kernels).collect()
}

/// One kernel with a use of `f64` at the end of a chain of calls.
fn deep(depth: usize) -> String {
    let links: String = (0..depth)
        .map(|index| {
            format!(
                "fn link{index}(x: &[f32], y: f32) -> f32 {{ link{}(x, y * x[{}]) + 1.0 }}\n",
                index + 1,
                index % 7
            )
        })
        .collect();
    format!(
        "{links}fn link{depth}(_: &[f32], y: f32) -> f32 {{ (y as f64 * 0.1) as f32 }}\n\
         #[kernel]\n#[device_has(fp64)]\nfn chain(_: Item, x: &[f32], y: &mut f32) {{ *y = link0(x, *y) }}\n"
    )
}

pub fn run() -> Result<()> {
    let project = Project::new("dev")?;
    let path = |file| project.folder.path().join(file);
    fs::write(path("build.rs"), BUILD_SCRIPT)?;
    let build = |items: &str| -> Result<(f64, f64)> {
        fs::write(
            path("src/main.rs"),
            format!("#![allow(unused)]\nuse aptus::prelude::*;\n{items}fn main() {{}}\n"),
        )?;
        let whole = cost_of(&mut project.cargo("build"))?.seconds;
        let analysis: f64 = fs::read_to_string(path("seconds"))?.parse()?;
        Ok((analysis, whole - analysis))
    };
    build("")?;
    println!(
        "{:<30}{:>28}{:>16}",
        "program", "analysis and splitting, s", "whole build, s"
    );
    for (what, items) in [
        ("100 kernels", wide(100)),
        ("1,000 kernels", wide(1000)),
        ("a chain of 100 calls", deep(100)),
        ("a chain of 1,000 calls", deep(1000)),
    ] {
        // Leaves no code in the cache.
        build(&deep(1))?;
        let (analysis, whole) = build(&items)?;
        println!("{what:<30}{analysis:>28.3}{whole:>16.2}");
    }
    Ok(())
}
