//! Takes one kernel instance from flattened bitcode to its variants, each with its requirements.

use super::analyse::{Conditions, Header, Scopes, Sizes, VARIANT_LIMIT, infer_aspects};
use super::backend::{KERNEL, kernel_function};
use super::diagnostic::Diagnostic;
use super::flatten::{self, Flattened, SIZE_LIMIT};
use super::plan::{self, Plan, report_invalid};
use super::{Failure, Session, link, lower};
use aptus_core::aspect::{Aspect, Aspects};
use aptus_core::record::{KernelRecord, Variant};
use aptus_core::requirements::{Needed, Requirements};
use aptus_core::symbols::ENTRY_PREFIX;
use aptus_llvm::{Context, Module};
use std::collections::BTreeSet;

/// A kernel instance whose code may not be compiled yet.
pub(super) struct Kernel {
    /// Its variants have no builds, and all the panic sites that there were before optimisation.
    pub(super) record: KernelRecord,
    /// What the targets get of each variant.
    pub(super) plans: Vec<Vec<Plan>>,
    pub(super) warnings: Vec<Diagnostic>,
}

/// A variant that has been analysed and lowered.
pub(super) struct Lowered<'c> {
    pub(super) module: Module<'c>,
    pub(super) variant: Variant,
    pub(super) math: lower::MathUse,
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
    let header = Header::read(&module, kernel_function(&module))?;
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
        let variant_plans =
            plan::for_targets(session, &lowered, &header, &conditions, &mut diagnostics)?;
        if !variant_plans.is_empty() {
            variants.push(lowered.variant);
            plans.push(variant_plans);
        }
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
    diagnostics.extend(report_invalid(session, &record, &plans));
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Failure::Diagnostics(diagnostics));
    }
    Ok(Kernel {
        record,
        plans,
        warnings: diagnostics,
    })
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
    lower::speculate_unneeded(&module);
    if options.emulate_fp64_conversions && !requirements.aspects().contains(Aspect::Fp64) {
        lower::emulate_conversions(&module);
    }
    let uses_work_group = lower::uses_work_group(&module, &header.params);
    lower::apply_facts(&module, kernel_function(&module), header, &sizes);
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
