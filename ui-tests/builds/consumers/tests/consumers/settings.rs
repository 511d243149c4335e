//! The settings of a `Build`.

use crate::project::Project;

const KERNELS: &str = "#[kernel] fn wide(_: Item, x: &mut f64) { *x *= 3.0; }
    #[kernel] fn narrows(item: Item, x: &[f64], y: &mut f32) { *y = x[item.index()] as f32; }
    #[kernel] fn wave(_: Item, x: &mut f32) { *x = x.sin(); }
    #[kernel] fn clear(_: Item, x: &mut u32) { *x = 0; }";

#[test]
fn each_setting_reaches_the_compiler() {
    let project = Project::new("configured", "");
    project
        .main(KERNELS, "all_devices_have!(fp64) as u32")
        .write(
            "small.toml",
            "[targets.small]\nbase = 'compute_75'\naspects = []",
        );
    let build = |calls: &str| {
        project
            .build(&format!(
                ".target_file(\"small.toml\").targets([\"cpu\", \"small\"]){calls}"
            ))
            .cargo("run")
    };
    let inspect = |options: &str| {
        project
            .aptus(&format!("inspect --targets small {options}"))
            .arg(project.executable())
            .succeeds()
    };
    let images = || {
        inspect("--json").json()["bundles"][0]["images"]
            .as_array()
            .unwrap()
            .len()
    };

    build("").prints("0");
    inspect("").says_times(2, "invalid: lacks").says("high");
    assert_eq!(images(), 2);
    build(".emulate_fp64_conversions(true).fp_accuracy(\"low:sin\").split(aptus_build::Split::PerKernel)").prints("0");
    inspect("").says_times(1, "invalid: lacks").says("low");
    assert_eq!(images(), 4);
    build(".strict(true)").fails().says("wide").says("small");
    project
        .edit("small.toml", "[]", "['fp64']")
        .cargo("run")
        .prints("1");
}

#[test]
fn a_wrong_setting_names_the_nearest_right_one() {
    let project = Project::new("misconfigured", "");
    project.main("", "1");
    let with_targets = |names| project.cargo("build").env("APTUS_TARGETS", names).fails();
    with_targets("cpu,sm90")
        .says("in `APTUS_TARGETS`: unknown target `sm90`; did you mean `sm_90`?")
        .never_says("cargo:r");
    with_targets(",").says("the list is empty");
    project
        .build(".fp_accuracy(\"meduim\")")
        .cargo("build")
        .fails()
        .says("did you mean `medium`?");
    project
        .build(".target_file(\"absent.toml\")")
        .cargo("build")
        .fails()
        .says("cannot read")
        .says("absent.toml");
}

#[test]
fn statics_in_a_cycle_run_on_the_cpu_and_are_an_error_for_ptx() {
    let source = r#"use aptus::prelude::*;
        struct Node(u32, &'static Node);
        static A: Node = Node(3, &B);
        static B: Node = Node(5, &A);
        #[kernel] fn ring(_: Item, x: &mut u32) { *x = (0..=*x).fold(&A, |node, _| node.1).0 }
        fn main() -> aptus::Result<()> {
            let queue = Queue::new(&Device::cpu())?;
            let mut x = queue.buffer(&[0, 1])?;
            ring::launch(&queue, 2, &mut x)?;
            Ok(println!("{:?}", x.to_vec()?))
        }"#;
    let project = Project::new("cyclic", "");
    project
        .write("src/main.rs", source)
        .cargo("build")
        .fails()
        .says("on target `compute_75`, kernel `cyclic::ring` uses statics that refer to each other")
        .says("--> src/main.rs:5:");
    project
        .cargo("run")
        .env("APTUS_TARGETS", "cpu")
        .prints("[5, 3]");
}

#[test]
fn a_kernel_that_no_target_can_run_builds_with_a_warning_and_is_refused() {
    let source = r#"use aptus::prelude::*;
        #[kernel] #[reqd_work_group_size(4294967297)] fn beyond_32_bits(_: Item) {}
        #[kernel] #[reqd_work_group_size(4294967296, 4294967296)] fn overflowing(_: Item<2>) {}
        #[kernel] #[reqd_work_group_size(16, 16)] fn square(_: Item<2>) {}
        fn main() {
            let queue = Queue::new(&Device::cpu()).unwrap();
            square::launch(&queue, [16, 16]).unwrap();
            let launches = [beyond_32_bits::launch(&queue, 1), overflowing::launch(&queue, [1, 1])];
            println!("{:?}", launches.map(|launch| launch.unwrap_err().kind()));
        }"#;
    Project::new("oversized", "")
        .write("src/main.rs", source)
        .cargo("run")
        .prints("[KernelNotSupported, KernelNotSupported]")
        .says("no target can run kernel `oversized::beyond_32_bits`")
        .says("no target can run kernel `oversized::overflowing`");
}

/// Only the back end sees this limit, and the second build has its verdict from the cache.
#[test]
fn a_kernel_over_a_limit_of_a_back_end_is_reported_like_any_invalid_one() {
    let kernel = "#[kernel] fn huge(item: Item, x: &mut u32) {
        let mut words = [0; 150_000]; words[item.index()] = 7; *x = words[*x as usize]; }";
    let project = Project::new("spacious", "");
    for value in ["1", "2"] {
        (project.main(kernel, value).cargo("build"))
            .env("APTUS_TARGETS", "compute_75")
            .succeeds()
            .says_times(1, "no target can run kernel `spacious::huge`")
            .says("target `compute_75` lacks 600000 bytes of private memory");
    }
    (project.build(".strict(true)").cargo("build"))
        .env("APTUS_TARGETS", "cpu,compute_80")
        .fails()
        .says("kernel `spacious::huge` is invalid on a target");
}
