//! Writes a random program for each seed, and compiles them as kernels.
//!
//! `APTUS_SEEDS=100..300` chooses the seeds.

mod expression;
mod program;
mod statement;
#[path = "../../targets.rs"]
mod targets;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

const QUICK_BATCH: Range<u64> = 0..30;
/// Seeds that show a particular trap, and are in every batch.
///
/// - 394: a work-item panics before a loop in which only some turns reach a barrier.
/// - 6055: the optimiser threads a branch that all work-items share into one on which they differ, before a barrier.
/// - 7087: the low byte of a float is stored straight from its register, which `ptxas` gets wrong.
const REGRESSIONS: [u64; 3] = [394, 6055, 7087];

fn main() {
    println!("cargo::rerun-if-env-changed=APTUS_SEEDS");
    let seeds = std::env::var("APTUS_SEEDS").map_or(QUICK_BATCH, |text| {
        let parse =
            |(first, end): (&str, &str)| Some(first.trim().parse().ok()?..end.trim().parse().ok()?);
        text.split_once("..")
            .and_then(parse)
            .expect("APTUS_SEEDS is a range such as 100..300")
    });
    let seeds: BTreeSet<_> = seeds.chain(REGRESSIONS).collect();
    let mut source: String = seeds.iter().copied().map(program::generate).collect();
    let list: Vec<_> = seeds
        .iter()
        .map(|seed| format!("seed_{seed}::PROGRAM"))
        .collect();
    source += &format!("pub const RANDOM: &[Program] = &[{}];\n", list.join(", "));
    let path = Path::new(&std::env::var_os("OUT_DIR").expect("Cargo sets it")).join("programs.rs");
    // Writing the same text again would rebuild the kernels.
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&source) {
        std::fs::write(path, source).expect("the build folder is writable");
    }
    targets::compile(&mut aptus_build::Build::new(), &["cpu", "compute_75"]);
}
