//! Cases that measure or exhaust what the whole process shares, so they run one at a time.

mod beside_cudarc;
#[cfg(unix)]
mod fork;
mod heap;
mod launches;
mod memory;
#[path = "../../../../support/required.rs"]
mod required;

use aptus::{Backend, Device, Queue};
use aptus_stress::add;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::process::ExitCode;

type Case = fn(&Queue) -> Result<(), Failed>;

/// Each with the back ends that it applies to.
const CASES: &[(&str, Case, &[Backend])] = &[
    (
        "launches_from_eight_threads",
        launches::from_eight_threads,
        Backend::ALL,
    ),
    (
        "queues_and_buffers_come_and_go",
        launches::queues_and_buffers_come_and_go,
        Backend::ALL,
    ),
    #[cfg(unix)]
    (
        "a_child_launches_whatever_other_threads_held",
        fork::a_child_launches_whatever_other_threads_held,
        &[Backend::Cpu],
    ),
    #[cfg(target_os = "linux")]
    (
        "a_child_has_workers_of_its_own",
        fork::a_child_has_workers_of_its_own,
        &[Backend::Cpu],
    ),
    #[cfg(unix)]
    (
        "a_child_is_refused_its_parents_driver",
        fork::a_child_is_refused_its_parents_driver,
        &[Backend::Cuda, Backend::OpenCl],
    ),
    (
        "the_heap_runs_out",
        memory::the_heap_runs_out,
        &[Backend::Cpu],
    ),
    (
        "device_memory_runs_out",
        memory::device_memory_runs_out,
        &[Backend::Cuda],
    ),
    (
        "more_than_2_32_elements",
        memory::more_than_2_32_elements,
        &[Backend::Cuda],
    ),
    (
        "beside_cudarc",
        beside_cudarc::share_a_stream_and_memory,
        &[Backend::Cuda],
    ),
];

fn main() -> ExitCode {
    let arguments = Arguments {
        test_threads: Some(1),
        ..Arguments::from_args()
    };
    let trials = CASES.iter().flat_map(|&(name, case, backends)| {
        backends
            .iter()
            .map(move |&backend| trial(name, case, backend))
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn trial(name: &str, case: Case, backend: Backend) -> Trial {
    Trial::ignorable_test(format!("{backend}::{name}"), move || {
        let usable = |device: &Device| add::is_compatible(device);
        let Some(device) = backend.devices().into_iter().find(usable) else {
            return match required::backends().contains(&backend) {
                true => Err("no device has code, and APTUS_REQUIRE names this back end".into()),
                false => Ok(Completion::ignored_with("no device with code")),
            };
        };
        case(&Queue::new(&device)?).map(|()| Completion::Completed)
    })
}
