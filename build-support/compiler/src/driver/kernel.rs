//! Takes one kernel instance from flattened bitcode to its variants, each with its requirements.

use super::Session;
use super::plan::{self, Plan, report_invalid};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::front::flatten::{self, Flattened};
use crate::front::requirements::{
    Conditions, Header, Scopes, Sizes, VARIANT_LIMIT, erase_markers, infer_aspects,
};
use crate::front::{launch_facts, link, math};
use crate::ir::{KERNEL, kernel_function};
use crate::pipeline::Pipeline;
use crate::target::MathUse;
use crate::transform::inline::SIZE_LIMIT;
use crate::transform::{host_intrinsics, soft_fp64, unmask};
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
    pub(super) math: MathUse,
    pub(super) pipeline: Pipeline<'c>,
    /// The folders of its dumps. A kernel without conditions needs none for the variant.
    pub(super) name: &'c str,
    pub(super) folder: String,
    sizes: Sizes,
}

pub(super) fn analyse(
    session: &Session,
    batch: &[u8],
    entry: &String,
    name: &str,
) -> Result<Kernel, Error> {
    let context = Context::new(session.options.llvm);
    let pipeline = session.observer.pipeline(name, "portable");
    let mut module = pipeline.make("extract", || link::extract(&context, batch, entry))?;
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
        Error::Diagnostics(vec![error.help(mend)])
    };
    let Flattened::Done(sites) = pipeline.try_run("flatten", &mut module, |ir| {
        flatten::finish(ir, &session.archives, KERNEL)
    })?
    else {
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
    for (number, answers) in all_answers.into_iter().enumerate() {
        let folder = match conditions.0.is_empty() {
            true => String::new(),
            false => format!("variant-{number}"),
        };
        let mut lowered = lower_variant(
            session,
            module.clone(),
            (pipeline.branch(&folder), name, folder),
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
        return Err(Error::Diagnostics(diagnostics));
    }
    Ok(Kernel {
        record,
        plans,
        warnings: diagnostics,
    })
}

fn lower_variant<'c>(
    session: &Session,
    mut module: Module<'c>,
    (pipeline, name, folder): (Pipeline<'c>, &'c str, String),
    header: &Header,
    conditions: &Conditions,
    answers: Vec<bool>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Lowered<'c>, Error> {
    let options = session.options;
    let ir = &mut module;
    pipeline.try_run("answer-conditions", ir, |ir| {
        conditions.answer(ir, &answers)
    })?;
    let scopes = Scopes::new(ir);
    let sizes = Sizes::read(header, &scopes, diagnostics);
    let aspects = infer_aspects(
        &scopes,
        conditions.granted(&answers),
        options.emulate_fp64_conversions,
        diagnostics,
    );
    let requirements = requirements(aspects, &sizes, header);
    let math = pipeline.run("bind-math", ir, |ir| {
        math::bind_math(ir, &scopes, &options.accuracy)
    })?;
    let levels: BTreeSet<_> = math.keys().map(|&(_, level)| level).collect();

    pipeline.run("erase-markers", ir, |ir| erase_markers(ir))?;
    pipeline.run("replace-host-intrinsics", ir, |ir| {
        host_intrinsics::replace_host_instructions(ir)
    })?;
    pipeline.run("unmask", ir, |ir| unmask::speculate_unneeded(ir))?;
    if options.emulate_fp64_conversions && !requirements.aspects().contains(Aspect::Fp64) {
        pipeline.run("soften-fp64", ir, |ir| soft_fp64::emulate_conversions(ir))?;
    }
    let uses_work_group = launch_facts::uses_work_group(ir, &header.params);
    pipeline.run("apply-launch-facts", ir, |ir| {
        launch_facts::apply_facts(ir, kernel_function(ir), header, &sizes)
    })?;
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
        pipeline,
        name,
        folder,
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
