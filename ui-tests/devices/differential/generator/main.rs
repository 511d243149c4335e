//! Writes a random program for each seed, and compiles them as kernels.
//!
//! `APTUS_SEEDS=100..300` chooses the seeds. Those from 500,000 give programs with the kinds of [`access`], and
//! those from 1,000,000 give [`team`] programs.

mod access;
mod expression;
mod memory;
mod program;
mod statement;
#[path = "../../../support/targets.rs"]
mod targets;
mod team;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

const QUICK_BATCH: [Range<u64>; 3] = [
    0..30,
    access::FIRST_SEED..access::FIRST_SEED + 6,
    team::FIRST_SEED..team::FIRST_SEED + 10,
];
/// Seeds that show a particular trap, and are in every batch. Those in [`PLAIN_SEEDS`] keep the
/// programs that showed it.
///
/// - 35: a private array is cleared, which Intel's CPU driver gets wrong if it interleaves the array.
/// - 179: a negated float outlives a barrier, which that driver takes to be the same in all work-items.
/// - 394: a work-item panics before a loop in which only some turns reach a barrier.
/// - 6055: the optimiser threads a branch that all work-items share into one on which they differ, before a barrier.
/// - 7087: the low byte of a float is stored straight from its register, which `ptxas` gets wrong.
/// - 1000039, 1000055: work-items part before a barrier, in ways that PoCL miscompiles unless the kernel is one loop.
/// - 1000076: a private array outlives a barrier, which PoCL shares between work-items unless its address escapes.
const REGRESSIONS: [u64; 9] = [
    28, 35, 179, 394, 6055, 7087, 1_000_039, 1_000_055, 1_000_076,
];
/// These showed their faults before programs had the kinds of [`memory`], and so go without them.
const PLAIN_SEEDS: [u64; 5] = [35, 179, 394, 6055, 7087];

fn main() {
    println!("cargo::rerun-if-env-changed=APTUS_SEEDS");
    let seeds = std::env::var("APTUS_SEEDS").map_or(QUICK_BATCH.to_vec(), |text| {
        let parse =
            |(first, end): (&str, &str)| Some(first.trim().parse().ok()?..end.trim().parse().ok()?);
        let range = text.split_once("..").and_then(parse);
        vec![range.expect("APTUS_SEEDS is a range such as 100..300")]
    });
    let mut seeds: BTreeSet<_> = seeds.into_iter().flatten().chain(REGRESSIONS).collect();
    let teams = seeds.split_off(&team::FIRST_SEED);
    let source = programs("RANDOM: &[Program]", &seeds, program::generate)
        + &programs("TEAMS: &[TeamProgram]", &teams, team::generate);
    let path = Path::new(&std::env::var_os("OUT_DIR").expect("Cargo sets it")).join("programs.rs");
    // Writing the same text again would rebuild the kernels.
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&source) {
        std::fs::write(path, source).expect("the build folder is writable");
    }
    targets::compile(&mut aptus_build::Build::new(), &["cpu", "compute_75"]);
}

/// A module for each seed, and a constant that lists them.
fn programs(constant: &str, seeds: &BTreeSet<u64>, generate: fn(u64) -> String) -> String {
    let modules: String = seeds.iter().copied().map(generate).collect();
    let list: Vec<_> = (seeds.iter().map(|seed| format!("seed_{seed}::PROGRAM"))).collect();
    format!("{modules}pub const {constant} = &[{}];\n", list.join(", "))
}
