//! What a release has stored opens whole in every later one.
//!
//! `version-1.aptus` is what `cargo aptus archive` of release 0.1.0 made of two kernels: `scale`, which needs fp64, and
//! `count`, which has a barrier, a required size and an `if_device_has!`. It is never to be made again.

use aptus_build::inspect::Archive;
use aptus_core::opencl::IntelGpu;
use aptus_core::record::{Machine, Outcome};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/version-1.aptus");

#[test]
fn an_archive_of_version_1_opens_whole() {
    let archive = Archive::read(VERSION_1).unwrap();
    let [bundle] = Vec::from_iter(archive.bundles())[..] else {
        panic!("it has one bundle");
    };
    let [count, scale] = &bundle.kernels[..] else {
        panic!("it has two kernels");
    };
    assert_eq!([&count.path, &scale.path], ["many::count", "many::scale"]);
    assert_eq!([count.variants.len(), scale.variants.len()], [2, 1]);
    let builds = &scale.variants[0].builds;
    let machines = [
        Machine::Cpu,
        Machine::Ptx(75),
        Machine::Cubin(90),
        Machine::Spirv,
        Machine::IntelGpu(IntelGpu::Tgllp),
    ];
    assert_eq!(
        Vec::from_iter(builds.iter().map(|build| build.machine)),
        machines
    );
    assert!(matches!(builds[4].outcome, Outcome::Invalid(_)));
    for machine in machines {
        assert!(bundle.images.iter().any(|image| image.machine == machine));
    }
    for code in count.codes().chain(scale.codes()) {
        let image = (bundle.images.iter().find(|image| image.name == code.image)).unwrap();
        assert_eq!(image.files.iter().map(Vec::len).sum::<usize>(), image.size);
    }

    let copy = concat!(env!("CARGO_TARGET_TMPDIR"), "/version-1-again.aptus");
    archive.write(copy).unwrap();
    assert_eq!(Archive::read(copy).unwrap(), archive);
}
