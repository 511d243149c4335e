use std::process::{Command, Stdio};

/// A cap above the processor's own instruction set repeats a run.
#[test]
fn every_device_and_instruction_set_agrees_with_the_host() {
    for isa in ["sse2", "avx2", "avx512"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_differential"));
        // The notices of skipped devices go straight to the reader.
        command.stderr(Stdio::inherit());
        let output = command.env("APTUS_CPU_ISA", isa).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{isa}: {}\n{report}",
            output.status
        );
        assert!(report.contains("; 0 mismatches"), "{report}");
    }
}

#[test]
fn a_required_device_that_is_absent_fails_the_run() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_differential"));
    // No program has that seed, so nothing is run. The variable hides any GPU.
    command
        .arg("none")
        .envs([("APTUS_REQUIRE", "cuda"), ("CUDA_VISIBLE_DEVICES", "")]);
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && said.contains("APTUS_REQUIRE names cuda"),
        "{said}"
    );
}
