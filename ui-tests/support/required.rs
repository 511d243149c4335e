//! The back ends whose absence is a failure, and no reason to skip. The suites that run kernels share this file.

use aptus::Backend;

/// Those that `APTUS_REQUIRE` names, as in `cuda,opencl`.
pub fn backends() -> Vec<Backend> {
    let names = std::env::var("APTUS_REQUIRE").unwrap_or_default();
    let names = names.split(',').filter(|name| !name.trim().is_empty());
    let parse = |name: &str| {
        name.parse()
            .unwrap_or_else(|error| panic!("APTUS_REQUIRE: {error}"))
    };
    names.map(parse).collect()
}
