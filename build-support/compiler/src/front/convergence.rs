//! Reports the barriers and sub-group operations that only some work-items may reach.
//!
//! On a GPU such a kernel hangs or computes nonsense, so it is an error on every target. The uniformity analysis finds
//! them; this file words the errors. The kernel must call no other function that has a body.

use super::requirements::KernelSignature;
use crate::analysis::cfg::canonicalise;
use crate::analysis::uniformity::{divergent_collectives, has_collectives};
use crate::diagnostic::{Diagnostic, Tracer};
use aptus_core::requirements::Requirements;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{LlvmError, Module};

pub(crate) fn check_convergence(
    module: &Module,
    signature: &KernelSignature,
    requirements: &Requirements,
) -> Result<Vec<Diagnostic>, LlvmError> {
    if !has_collectives(module) {
        return Ok(Vec::new());
    }
    let module = &mut module.clone();
    canonicalise(module)?;
    let (tracer, path, mut errors) = (Tracer::new(module), &signature.path, Vec::new());
    for divergence in divergent_collectives(module, signature.rank, &signature.params, requirements)
    {
        let (what, group, help) = explain(divergence.collective);
        let title =
            format!("kernel `{path}` has {what} that only some work-items of a {group} may reach");
        let trace = tracer.trace_from(divergence.location).collect();
        let does = format!("waits for the {group}");
        let mut error = Diagnostic::traced(title, trace, &does, &signature.location).help(help);
        if let Some(branch) = tracer
            .trace_from(divergence.branch)
            .find(|it| it.is_users())
        {
            error = error.note("work-items can go different ways here", branch.location());
        }
        errors.push(error);
    }
    Ok(errors)
}

/// What the collective is called, who takes part in it, and how to mend the kernel.
fn explain(collective: Intrinsic) -> (&'static str, &'static str, &'static str) {
    match collective {
        Intrinsic::Barrier => (
            "a barrier",
            "work-group",
            "move it out of the branch; if the whole work-group does go one way, vouch for that with `barrier_unchecked`",
        ),
        _ => (
            "a sub-group operation",
            "sub-group",
            "move it out of the branch, and choose its operand or use its result there",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{drawn, with_lines, with_module};

    /// The errors of a kernel that makes `call` only if `id` is below `bound`.
    fn errors(id: &str, bound: u32, call: &str) -> String {
        let ir = with_lines(&format!(
            "define void @aptus.kernel() {{
              %id = call i64 @aptus.{id}()
              %is_low = icmp ult i64 %id, {bound}
              br i1 %is_low, label %low, label %end ; kernel:10
            low:
              {call} ; helper:21
              br label %end
            end:
              ret void
            }}"
        ));
        let (signature, requirements) = (KernelSignature::for_tests(&[]), Requirements::default());
        drawn(with_module(&ir, |ir| {
            check_convergence(ir, &signature, &requirements).unwrap()
        }))
    }

    #[test]
    fn a_barrier_needs_the_whole_work_group() {
        let barrier = "call void @aptus.barrier()";
        insta::assert_snapshot!(errors("local_id.0", 64, barrier), @r"
        error: kernel `demo::kernel` has a barrier that only some work-items of a work-group may reach
        --> demo.rs:21:1
         |
        note: `kernel` calls `helper`
        --> demo.rs:11:1
        note: work-items can go different ways here
        --> demo.rs:10:1
        help: move it out of the branch; if the whole work-group does go one way, vouch for that with `barrier_unchecked`
        ");
        assert_eq!(errors("group_id.0", 64, barrier), "");
    }

    #[test]
    fn a_branch_between_whole_sub_groups_may_hold_a_ballot() {
        let ballot = "%votes = call i64 @aptus.sub_group.ballot(i1 true)";
        assert_eq!(errors("local_id.0", 64, ballot), "");
        assert!(errors("local_id.0", 20, ballot).contains("only some work-items of a sub-group"));
    }
}
