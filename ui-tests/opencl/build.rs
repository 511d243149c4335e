fn main() {
    aptus_build::Build::new()
        .targets(["cpu"])
        .emulate_fp64_conversions(true)
        .compile();
}
