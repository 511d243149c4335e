use std::process::Command;

/// A cap above the processor's own instruction set repeats a run.
#[test]
fn every_device_and_instruction_set_agrees_with_the_host() {
    for isa in ["sse2", "avx2", "avx512"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_differential"));
        let output = command.env("APTUS_CPU_ISA", isa).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{isa}: {}\n{report}{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(report.contains("; 0 mismatches"), "{report}");
    }
}
