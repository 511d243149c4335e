//! Runs the benchmark as a user would, with no peer and no timing.

use aptus_bench::workloads;
use std::process::{Command, Output};

fn bench(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aptus-bench"));
    command
        .args(["--peer", "none", "--budget", "0"])
        .args(arguments)
        .output()
        .unwrap()
}

#[test]
fn every_workload_is_right_at_the_tiny_size() {
    let output = bench(&["--size", "tiny"]);
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let table = String::from_utf8(output.stdout).unwrap();
    for workload in workloads::all() {
        assert!(
            table
                .lines()
                .any(|row| row.starts_with(&format!("| {} ", workload.name))
                    && row.contains("right")),
            "{table}"
        );
    }
}

#[test]
fn a_table_is_chosen_by_its_name() {
    let output = bench(&["--size", "tiny", "held-out"]);
    let table = String::from_utf8(output.stdout).unwrap();
    let [_, (_, batches)] = workloads::TABLES;
    let held_out: usize = batches.iter().map(|batch| batch.workloads.len()).sum();
    assert_eq!(table.matches(" right |").count(), held_out, "{table}");
}

#[test]
fn an_unknown_name_is_an_error_that_lists_the_known() {
    let output = bench(&["daxpy"]);
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("`daxpy`; the names are saxpy, "));
}
