//! Shows how the processor time of a build, and the size of the program, grow with each shape of source.

use crate::Project;
use crate::measure::cost_of;
use crate::shapes::SHAPES;
use anyhow::{Result, ensure};
use std::fs;

/// The second size of each shape is this many times the first.
const GROWTH: usize = 4;

/// Builds the shapes whose names hold one of `words`, or all of them.
pub fn run(words: &[String]) -> Result<()> {
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let shapes = Vec::from_iter(SHAPES.iter().filter(|shape| is_chosen(shape.name)));
    ensure!(!shapes.is_empty(), "no shape's name holds any of {words:?}");

    let project = Project::new("dev")?;
    let path = |file| project.folder.path().join(file);
    let scrambled = |index: u64| ((index * index * 0x9e37) >> 7) as u8;
    fs::write(
        path("src/table"),
        Vec::from_iter((0..1 << 20).map(scrambled)),
    )?;
    let build = |items: &str| -> Result<(f64, f64)> {
        let source = format!("#![allow(unused)]\nuse aptus::prelude::*;\n{items}fn main() {{}}\n");
        fs::write(path("src/main.rs"), source)?;
        let cost = cost_of(&mut project.cargo("build"))?;
        let bytes = path("target/debug/many").metadata()?.len();
        Ok((cost.cpu_seconds, bytes as f64 / f64::from(1 << 20)))
    };
    println!(
        "| n is the number of | n | CPU seconds | MiB | at {GROWTH}n: CPU seconds | MiB | ratio of times |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for shape in shapes {
        let afresh = |size| {
            // This leaves no code in the cache.
            build("#[kernel] fn other(_: Item, _: &mut u8) {}\n")?;
            build(&(shape.source)(size))
        };
        let (small, large) = (afresh(shape.size)?, afresh(GROWTH * shape.size)?);
        println!(
            "| {} | {} | {:.1} | {:.0} | {:.1} | {:.0} | {:.1} |",
            shape.name,
            shape.size,
            small.0,
            small.1,
            large.0,
            large.1,
            large.0 / small.0
        );
    }
    Ok(())
}
