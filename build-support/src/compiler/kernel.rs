//! Takes one kernel instance from flattened bitcode to portable kernels, and decides what each target gets.

use super::analyse::{Conditions, Header, Scopes, Sizes, VARIANT_LIMIT, infer_aspects};
use super::backend::{KERNEL, PortableKernel};
use super::code::{Built, Pending, Plan, Work};
use super::diagnostic::Diagnostic;
use super::flatten::{self, Flattened, SIZE_LIMIT};
use super::images::SplitKey;
use super::lower::Recursion;
use super::{Failure, Session, legality, link, lower};
use crate::digest::Digest;
use crate::llvm::{Context, Function, Module};
use aptus_core::aspect::{Aspect, Aspects};
use aptus_core::record::{KernelRecord, Variant};
use aptus_core::requirements::{Needed, Requirements};
use aptus_core::symbols::ENTRY_PREFIX;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A kernel instance whose code may not be compiled yet.
pub(super) struct Kernel {
    /// Its variants have no builds, and all the panic sites that there were before optimisation.
    pub(super) record: KernelRecord,
    /// What the targets get of each variant.
    pub(super) plans: Vec<Vec<Plan>>,
    pub(super) warnings: Vec<Diagnostic>,
}

/// A variant that has been analysed and lowered.
struct Lowered<'c> {
    module: Module<'c>,
    variant: Variant,
    math: lower::MathUse,
    sizes: Sizes,
}

pub(super) fn analyse(session: &Session, batch: &[u8], entry: &String) -> Result<Kernel, Failure> {
    let context = Context::new(session.options.llvm);
    let module = link::extract(&context, batch, entry)?;
    module
        .function(entry)
        .expect("the root has been linked")
        .value()
        .set_name(KERNEL);
    let mut diagnostics = Vec::new();
    let header = Header::read(&module, function(&module), &mut diagnostics)?;
    let refuse = |problem: String, mend: &str| {
        let error = Diagnostic::error(
            format!("kernel `{}` {problem}", header.path),
            header.location.clone(),
        );
        Failure::Diagnostics(vec![error.help(mend)])
    };
    let Flattened::Done(sites) = flatten::finish(&module, &session.archives, KERNEL)? else {
        let problem = format!("has over {SIZE_LIMIT} instructions once its calls are inlined");
        return Err(refuse(
            problem,
            "call large functions from one place, such as a loop",
        ));
    };

    // Every variant is analysed, so that requirements and errors do not depend on the targets.
    let conditions = Conditions::of(&module);
    let Some(all_answers) =
        conditions.possible_answers(Aspects::ALL, &conditions.telling_architectures())
    else {
        let problem = format!("has conditions that can be answered in over {VARIANT_LIMIT} ways");
        return Err(refuse(
            problem,
            "ask about fewer aspects and architectures, or split the kernel",
        ));
    };
    let (mut common, mut hint) = (None::<Requirements>, None);
    let (mut variants, mut plans) = (Vec::new(), Vec::new());
    for answers in all_answers {
        let mut lowered = lower_variant(
            session,
            module.clone(),
            &header,
            &conditions,
            answers,
            &mut diagnostics,
        )?;
        common = Some(shared_by(common, &lowered, &header));
        hint = lowered.sizes.work_group_hint;
        lowered.variant.panic_sites.clone_from(&sites);
        let variant_plans = plan(session, &lowered, &header, &conditions, &mut diagnostics)?;
        if !variant_plans.is_empty() {
            variants.push(lowered.variant);
            plans.push(variant_plans);
        }
    }
    diagnostics.extend(report_invalid(session, &header, &plans));
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Failure::Diagnostics(diagnostics));
    }
    let record = KernelRecord {
        id: entry[ENTRY_PREFIX.len()..].to_owned(),
        path: header.path,
        location: header.location,
        rank: header.rank,
        params: header.params,
        requirements: common.unwrap_or_default(),
        work_group_size_hint: hint,
        conditions: conditions.0,
        variants,
    };
    Ok(Kernel {
        record,
        plans,
        warnings: diagnostics,
    })
}

fn function<'c>(module: &Module<'c>) -> Function<'c> {
    module.function(KERNEL).expect("no pass removes the kernel")
}

fn lower_variant<'c>(
    session: &Session,
    module: Module<'c>,
    header: &Header,
    conditions: &Conditions,
    answers: Vec<bool>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Lowered<'c>, Failure> {
    let options = session.options;
    conditions.answer(&module, &answers)?;
    let scopes = Scopes::new(&module);
    let sizes = Sizes::read(header, &scopes, diagnostics);
    let aspects = infer_aspects(
        &scopes,
        conditions.granted(&answers),
        options.emulate_fp64_conversions,
        diagnostics,
    );
    let requirements = requirements(aspects, &sizes, header);
    let math = lower::bind_math(&module, &scopes, &options.accuracy);
    let levels: BTreeSet<_> = math.keys().map(|&(_, level)| level).collect();

    lower::erase_markers(&module);
    lower::replace_host_instructions(&module);
    if options.emulate_fp64_conversions && !requirements.aspects().contains(Aspect::Fp64) {
        lower::emulate_conversions(&module);
    }
    let uses_work_group = lower::uses_work_group(&module, &header.params);
    lower::apply_facts(&module, function(&module), header, &sizes);
    let variant = Variant {
        answers,
        requirements,
        accuracy: levels.into_iter().collect(),
        uses_work_group,
        panic_sites: Vec::new(),
        builds: Vec::new(),
    };
    Ok(Lowered {
        module,
        variant,
        math,
        sizes,
    })
}

fn requirements(aspects: Vec<Needed<Aspect>>, sizes: &Sizes, header: &Header) -> Requirements {
    Requirements::new(
        aspects,
        sizes.work_group.clone(),
        sizes.sub_group.clone(),
        header.local_memory.clone(),
    )
}

/// What the earlier variants and `next` all need.
fn shared_by(earlier: Option<Requirements>, next: &Lowered, header: &Header) -> Requirements {
    let own = &next.variant.requirements;
    let mut aspects = earlier.as_ref().unwrap_or(own).aspect_needs().to_vec();
    aspects.retain(|need| own.aspects().contains(need.value));
    requirements(aspects, &next.sizes, header)
}

/// One plan for each target on which the variant can occur.
fn plan(
    session: &Session,
    lowered: &Lowered,
    header: &Header,
    conditions: &Conditions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<Plan>, Failure> {
    let (options, variant) = (session.options, &lowered.variant);
    let bare = lowered.module.clone().transplant();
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
            true => Built::load(&session.cache, &symbol).map(Work::Done),
            false => Some(Work::Invalid(unmet)),
        };
        let answers_as_it_is = |&architecture| {
            conditions.answers(target.possible_aspects(), architecture) == variant.answers
        };
        plans.push((
            index,
            architectures.iter().any(answers_as_it_is),
            symbol,
            work,
        ));
    }

    // Code in the cache has passed the checks.
    let is_checked = plans
        .iter()
        .any(|plan| matches!(plan.3, Some(Work::Done(_))));
    let mut sites = Vec::new();
    if plans.iter().any(|plan| plan.3.is_none()) || !(is_checked || plans.is_empty()) {
        diagnostics.extend(optimise_and_check(&bare, &lowered.module, header)?);
        sites = lower::number_panics(&bare, function(&bare));
        kernel.bitcode = bare.to_bitcode();
    }
    let pending = Arc::new(Pending { kernel, sites });
    let finish = |(target, is_unrestricted, symbol, work): (_, _, _, Option<_>)| Plan {
        target,
        is_unrestricted,
        symbol,
        split_key: split_key.clone(),
        work: work.unwrap_or_else(|| Work::Pending(Arc::clone(&pending))),
    };
    Ok(plans.into_iter().map(finish).collect())
}

/// Optimises `bare`. If that shows errors, `located`, which is the same with debug information, tells where.
fn optimise_and_check(
    bare: &Module,
    located: &Module,
    header: &Header,
) -> Result<Vec<Diagnostic>, Failure> {
    let check = |module: &Module| match legality::check(module, function(module), header) {
        faults if faults.is_empty() => legality::check_meetings(module, function(module), header),
        faults => Ok(faults),
    };
    lower::optimise(bare, Recursion::Unroll)?;
    let unlocated = check(bare)?;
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
        && legality::check(bare, function(bare), header).is_empty()
        && legality::check_meetings(located, function(located), header)?.is_empty()
    {
        return Ok(Vec::new());
    }
    lower::optimise(located, Recursion::Keep)?;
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
fn report_invalid(session: &Session, header: &Header, plans: &[Vec<Plan>]) -> Option<Diagnostic> {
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
    let (path, at) = (&header.path, header.location.clone());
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
