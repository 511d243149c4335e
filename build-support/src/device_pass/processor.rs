//! Which crates see the features of the host's processor, as `-Ctarget-cpu` or `-Ctarget-feature` has chosen them.
//!
//! `cfg(target_feature)` can choose any code, so the device pass has the host's. But a crate that also asks the processor
//! at run time has a portable path with the same results, and takes that on a device. Given the host's features it would
//! skip the question, and use instructions that no device has.

use super::unit::Unit;
use aptus_system::{Result, files};
use std::path::PathBuf;

/// Ends the names of the macros by which std asks.
const QUESTION: &str = "_feature_detected!";

/// Whether a unit is compiled for the target's plainest processor, given whether a direct dependency [`lends_question`].
pub(super) fn takes_portable_path(unit: &Unit, borrows_question: bool) -> Result<bool> {
    if unit.package.is_part_of_aptus() {
        return Ok(true);
    }
    let sources = sources(unit);
    if sources.is_empty() {
        return Ok(false);
    }
    let asks = borrows_question || any_source(sources, |text| text.contains(QUESTION))?;
    // Paths may round differently, whoever wrote them. The user's own `cfg`s need not be paths to one result at all.
    let chooses = |text: &str| match unit.package.is_downloaded {
        true => tested_values(text, "target_feature").any(|feature| feature == "fma"),
        false => tested_values(text, "target_feature").next().is_some(),
    };
    Ok(asks && !any_source(sources, chooses)?)
}

/// Whether a unit exports a macro that asks the processor, through std or with the processor's own instruction.
pub(super) fn lends_question(unit: &Unit) -> Result<bool> {
    let asks = |definition: &str| {
        [QUESTION, "cpuid", "hwcap"]
            .iter()
            .any(|word| definition.contains(word))
    };
    // A definition ends with the first bracket that starts a line.
    let exports = |text: &str| {
        (text.split("#[macro_export").skip(1))
            .any(|rest| rest.split("\n}").next().is_some_and(asks))
    };
    any_source(sources(unit), exports)
}

/// Those of a dependency that the host's features could matter to.
fn sources(unit: &Unit) -> &[PathBuf] {
    match unit.meaning.processor.is_empty() || unit.is_macro() {
        true => &[],
        false => unit.host.files(),
    }
}

pub(super) fn any_source(sources: &[PathBuf], has: impl Fn(&str) -> bool) -> Result<bool> {
    for file in sources
        .iter()
        .filter(|file| file.extension() == Some("rs".as_ref()))
    {
        if has(&String::from_utf8_lossy(&files::read(file)?)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Each `VALUE` that stands in the `source` as `key = "VALUE"`, outside comments.
pub(super) fn tested_values<'a>(source: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    source.match_indices(key).filter_map(move |(at, _)| {
        let line = source[..at].rsplit('\n').next()?;
        let value = source[at + key.len()..]
            .trim_start()
            .strip_prefix('=')?
            .trim_start();
        let value = value.strip_prefix('"')?.split('"').next();
        value.filter(|_| !line.trim_start().starts_with("//"))
    })
}

#[test]
fn only_a_condition_tests_a_feature() {
    let source = r#"#[target_feature(enable = "sse2")] // for speed
        //! Build with `target_feature = "avx"`.
        cfg!(any(target_feature="fma", target_feature
            = "neon"))"#;
    assert_eq!(
        Vec::from_iter(tested_values(source, "target_feature")),
        ["fma", "neon"]
    );
}
