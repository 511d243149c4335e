#[path = "../../support/targets.rs"]
mod targets;

fn main() {
    targets::compile(
        aptus_build::Build::new().emulate_fp64_conversions(true),
        &["cpu"],
    );
}
