//! Decides what each target gets of a variant: no code, code from the cache, or a portable kernel to compile.

use super::Session;
use super::code::{self, Built};
use super::images::SplitKey;
use super::kernel::Lowered;
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::front::legality;
use crate::front::requirements::{Conditions, Header};
use crate::ir::{PortableKernel, kernel_function};
use crate::transform::optimise::{Recursion, number_panics, optimise};
use aptus_core::fitness::Missing;
use aptus_core::record::KernelRecord;
use aptus_core::requirements::Needed;
use aptus_llvm::Module;
use aptus_system::Digest;
use std::sync::Arc;

/// What one target gets of a variant.
pub(super) struct Plan {
    /// The index in [`Options::targets`](super::Options::targets).
    pub(super) target: usize,
    /// Whether a device of the target picks this variant without being restricted.
    pub(super) is_unrestricted: bool,
    /// Holds a digest of all that the code depends on.
    pub(super) symbol: String,
    pub(super) split_key: SplitKey,
    pub(super) work: Work,
}

pub(super) enum Work {
    Invalid(Vec<Needed<Missing>>),
    Pending(Arc<Pending>),
    Done(Built),
}

/// What the targets of one variant share.
pub(super) struct Pending {
    pub(super) kernel: PortableKernel,
    /// As in [`Built::sites`].
    pub(super) sites: Vec<u32>,
    /// The folders of its dumps.
    pub(super) name: String,
    pub(super) variant: String,
}

/// One plan for each target on which the variant can occur.
pub(super) fn for_targets(
    session: &Session,
    lowered: &Lowered,
    header: &Header,
    conditions: &Conditions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<Plan>, Error> {
    let (options, variant, pipeline) = (session.options, &lowered.variant, &lowered.pipeline);
    let mut bare = pipeline.make("strip", || Ok(lowered.module.clone().transplant()))?;
    let mut kernel = PortableKernel {
        bitcode: bare.to_bitcode(),
        rank: header.rank,
        params: header.params.clone(),
        work_group_size: variant.requirements.work_group_size(),
        sub_group_size: variant.requirements.sub_group_size(),
        uses_work_group: variant.uses_work_group,
    };
    let split_key = SplitKey::of(variant);
    let content = Digest::of(&(&kernel, &split_key, &header.path, &options.crate_identity));

    let mut plans = Vec::new();
    for (index, target) in options.targets.iter().enumerate() {
        let architectures = if conditions.0.is_empty() {
            conditions.telling_architectures()
        } else {
            target.architectures(&options.triple)
        };
        let possible = conditions.possible_answers(target.possible_aspects(), &architectures);
        if !possible.is_some_and(|possible| possible.contains(&variant.answers)) {
            continue;
        }
        let symbol = symbol(
            &header.path,
            Digest::of(&(content, &target.name, format!("{:?}", target.machine))),
        );
        let unmet = target.unmet(&variant.requirements, &lowered.math);
        let work = match unmet.is_empty() {
            true => code::load(&session.cache, &symbol, &header.location),
            false => Some(Work::Invalid(unmet)),
        };
        let answers_as_it_is = |&architecture| {
            conditions.answers(target.possible_aspects(), architecture) == variant.answers
        };
        let is_unrestricted = architectures.iter().any(answers_as_it_is);
        plans.push((index, is_unrestricted, symbol, work));
    }

    // Code in the cache has passed the checks. A variant that is invalid everywhere still gets them.
    let works = || plans.iter().map(|(.., work)| work);
    let needs_code = works().any(Option::is_none);
    let is_checked = works().any(|work| matches!(work, Some(Work::Done(_))));
    let mut sites = Vec::new();
    if needs_code || !(is_checked || plans.is_empty()) {
        diagnostics.extend(optimise_and_check(&mut bare, lowered, header)?);
        sites = pipeline.run("number-panics", &mut bare, |ir| {
            number_panics(ir, kernel_function(ir))
        })?;
        kernel.bitcode = bare.to_bitcode();
    }
    let pending = Arc::new(Pending {
        kernel,
        sites,
        name: lowered.name.to_owned(),
        variant: lowered.folder.clone(),
    });
    let finish = |(target, is_unrestricted, symbol, work): (_, _, _, Option<_>)| Plan {
        target,
        is_unrestricted,
        symbol,
        split_key: split_key.clone(),
        work: work.unwrap_or_else(|| Work::Pending(Arc::clone(&pending))),
    };
    Ok(plans.into_iter().map(finish).collect())
}

/// Optimises `bare`. If that shows errors, the lowered module, which is the same with debug information, tells where.
fn optimise_and_check(
    bare: &mut Module,
    lowered: &Lowered,
    header: &Header,
) -> Result<Vec<Diagnostic>, Error> {
    let (located, requirements) = (&lowered.module, &lowered.variant.requirements);
    let check_convergence =
        |module: &Module| legality::check_convergence(module, header, requirements);
    let check = |module: &Module| match legality::check(module, kernel_function(module), header) {
        faults if faults.is_empty() => check_convergence(module),
        faults => Ok(faults),
    };
    let pipeline = &lowered.pipeline;
    pipeline.try_run("optimise", bare, |ir| optimise(ir, Recursion::Unroll))?;
    let unlocated = pipeline.time("check-legality", || check(bare))?;
    if unlocated.is_empty() {
        return Ok(unlocated);
    }
    // The optimiser can copy a shared branch into a divergent one, which hides that work-items meet
    // again. So it is enough that they are seen to meet in the kernel as it was written.
    let is_flat = located
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
        .count()
        == 1;
    if is_flat
        && legality::check(bare, kernel_function(bare), header).is_empty()
        && check_convergence(located)?.is_empty()
    {
        return Ok(Vec::new());
    }
    let located = &mut located.clone();
    pipeline.try_run("optimise-with-lines", located, |ir| {
        optimise(ir, Recursion::Keep)
    })?;
    let errors = check(located)?;
    Ok(if errors.is_empty() { unlocated } else { errors })
}

/// A C identifier that a profiler's user can recognise.
fn symbol(path: &str, digest: Digest) -> String {
    let name = path
        .split("::<")
        .next()
        .and_then(|path| path.rsplit("::").next())
        .unwrap_or_default();
    let name: String = name
        .chars()
        .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
        .take(40)
        .collect();
    format!("aptus_{name}_{digest}")
}

/// Warns of a kernel that no target can run. The strict policy refuses one that any target cannot.
pub(super) fn report_invalid(
    session: &Session,
    record: &KernelRecord,
    plans: &[Vec<Plan>],
) -> Option<Diagnostic> {
    let options = session.options;
    let (mut lacks, mut can_run) = (Vec::new(), false);
    for plan in plans.iter().flatten().filter(|plan| plan.is_unrestricted) {
        match &plan.work {
            Work::Invalid(unmet) => lacks.extend(
                unmet
                    .iter()
                    .map(|need| (&options.targets[plan.target].name, need)),
            ),
            _ => can_run = true,
        }
    }
    let (path, at) = (&record.path, record.location.clone());
    let diagnostic = match (options.strict, can_run) {
        _ if lacks.is_empty() => return None,
        (true, _) => Diagnostic::error(
            format!("kernel `{path}` is invalid on a target, which a strict build forbids"),
            at,
        ),
        (false, false) => Diagnostic::warning(format!("no target can run kernel `{path}`"), at),
        (false, true) => return None,
    };
    Some(
        lacks
            .into_iter()
            .fold(diagnostic, |diagnostic, (target, need)| {
                diagnostic.note(
                    format!("target `{target}` lacks {}", need.value),
                    need.at.clone(),
                )
            }),
    )
}
