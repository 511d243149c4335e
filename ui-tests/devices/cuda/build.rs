fn main() {
    // SAFETY: there is no other thread yet. The tests are about these targets.
    unsafe { std::env::remove_var("APTUS_TARGETS") };
    println!("cargo::rerun-if-env-changed=APTUS_PTXAS");
    let cubin = std::env::var_os("APTUS_PTXAS").map(|_| "sm_90");
    let targets = ["cpu", "compute_60", "compute_75"].into_iter().chain(cubin);
    aptus_build::Build::new().targets(targets).compile();
}
