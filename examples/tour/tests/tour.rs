//! Runs the tour as a user would, and under each of the runtime's environment variables.

use std::process::Command;

/// The tour's output, or its error.
fn tour(settings: &[(&str, &str)]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aptus-tour"));
    let output = command.envs(settings.iter().copied()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

#[track_caller]
fn assert_complete(output: &str) {
    for part in [
        "= [12.0, 14.0, 16.0, 18.0]",
        "harmonic_f64: fp64",
        "the device lacks aspect fp64 (needed at",
        "= 12.090146",
        "index out of bounds",
    ] {
        assert!(output.contains(part), "no `{part}` in:\n{output}");
    }
}

#[test]
fn it_runs_on_the_best_device() {
    assert_complete(&tour(&[]).unwrap());
}

#[test]
fn it_runs_on_the_cpu_with_any_instruction_set() {
    let sets: &[_] = if cfg!(target_arch = "x86_64") {
        &["sse2", "AVX2", " avx512\r\n"]
    } else {
        &["neon"]
    };
    for set in sets {
        let output = tour(&[
            ("APTUS_DEVICE", "CPU:0"),
            ("APTUS_CPU_ISA", set),
            ("APTUS_CPU_THREADS", "3"),
        ])
        .unwrap();
        assert!(output.contains("(cpu:0, restricted)"), "{output}");
        assert_complete(&output);
    }
}

#[test]
fn an_absent_device_is_no_reason_to_fall_back() {
    for device in ["cuda:99", "opencl:99", "cpu:1"] {
        let error = tour(&[("APTUS_DEVICE", device)]).unwrap_err();
        assert!(
            error.contains("DeviceNotFound") && error.contains(device),
            "{error}"
        );
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (variable, value, hint) in [
        ("APTUS_DEVICE", "cdua", "did you mean `cuda`?"),
        ("APTUS_CPU_ISA", "avx-512", "did you mean `avx512`?"),
        ("APTUS_CPU_THREADS", "0", "from 1 to 1024"),
    ] {
        let error = tour(&[("APTUS_DEVICE", "cpu"), (variable, value)]).unwrap_err();
        assert!(error.contains(variable) && error.contains(hint), "{error}");
    }
}
