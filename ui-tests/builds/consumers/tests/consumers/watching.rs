//! `APTUS_DUMP_IR` and `APTUS_TIME_PASSES`.

use crate::project::{Project, files_in};

#[test]
fn the_ir_after_each_pass_and_its_time_are_shown_even_for_cached_kernels() {
    let project = Project::new("watched", "");
    let generic = "#[kernel(instances(<f32>, <u8>))] fn clear<T: Pod>(_: Item, x: &mut T) { *x = T::zeroed() }";
    project.main(generic, "1").cargo("run").prints("1");
    let plain = project.images(&project.executable());

    // A relative folder starts where Cargo does.
    let in_src = crate::run::Run::new(env!("CARGO"), "run", &project.path("src"));
    (in_src.env("CARGO_TARGET_DIR", crate::project::shared_target()))
        .env("APTUS_DUMP_IR", " my dumps ")
        .env("APTUS_TIME_PASSES", "1")
        .prints("1")
        .says("the passes for `watched/bin-watched`")
        .says("generate-code");
    assert!(project.images(&project.executable()) == plain);
    let dumps = files_in(&project.path("src/my dumps"));
    for kernel in ["watched.answer", "watched.clear.f32", "watched.clear.u8"] {
        for (stage, pass) in [
            ("portable", "-number-panics.ll"),
            ("cpu", "-vectorise.ll"),
            ("compute_75", "-define-entries.ll"),
        ] {
            let is_wanted = |file: &std::path::Path| {
                file.starts_with(format!("{kernel}/{stage}"))
                    && file.to_string_lossy().ends_with(pass)
            };
            let (_, text) = (dumps.iter().find(|(file, _)| is_wanted(file)))
                .unwrap_or_else(|| panic!("no {kernel}/{stage}/*{pass} in {:#?}", dumps.keys()));
            assert!(String::from_utf8_lossy(text).contains("define "));
        }
    }
}
