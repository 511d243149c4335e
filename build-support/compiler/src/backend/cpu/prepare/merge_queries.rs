//! Shows the optimiser the size of a sub-group, and that each id is one value wherever it is asked for.
//!
//! A kernel that asks for an id in both arms of a branch merges the answers in a phi, and the vectoriser would not see
//! that the phi is that id. Such an id is asked for once, at the start. The pass needs nothing, and leaves no call to
//! `aptus.sub_group_size`.
//!
//! ```text
//!                                           %id = call @aptus.local_id.0()
//! then: %a = call @aptus.local_id.0()
//! else: %b = call @aptus.local_id.0()  =>
//! join: phi [%a, then], [%b, else]          join: phi [%id, then], [%id, else]
//! ```

use super::derive_ids::sub_group_size;
use crate::ir::intrinsics::is_collective;
use crate::ir::{PortableKernel, kernel_function};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Module, Opcode};

/// Returns whether anything changed.
pub(super) fn merge_queries(module: &Module, kernel: &PortableKernel) -> bool {
    let mut changed = false;
    for query in module.functions() {
        let (Some(intrinsic), calls) = (Intrinsic::from_symbol(&query.name()), query.calls())
        else {
            continue;
        };
        let mut users = calls.iter().flat_map(|call| call.users());
        let answer = match intrinsic {
            _ if calls.is_empty() || !query.params().is_empty() || is_collective(intrinsic) => {
                continue;
            }
            Intrinsic::SubGroupSize => query.result_type().constant(sub_group_size(kernel)),
            _ if calls.len() > 1 && users.any(|user| user.is(Opcode::Phi)) => {
                let first = kernel_function(module).entry_block().instructions()[0];
                Builder::before(module, first).copy_with(calls[0], &[])
            }
            _ => continue,
        };
        calls.into_iter().for_each(|call| call.replace(answer));
        changed = true;
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, kernel};

    #[test]
    fn only_an_id_that_reaches_a_phi_moves_to_the_start() {
        let ir = "define i64 @aptus.kernel(i1 %c) {
              br i1 %c, label %then, label %else
            then:
              %a = call i64 @aptus.local_id.0()
              %stays = call i64 @aptus.group_id.0()
              br label %join
            else:
              %b = call i64 @aptus.local_id.0()
              %also_stays = call i64 @aptus.group_id.0()
              br label %join
            join:
              %id = phi i64 [ %a, %then ], [ %b, %else ]
              ret i64 %id
            }";
        insta::assert_snapshot!(after(ir, |module| assert!(merge_queries(module, &kernel(&[])))), @r"
        define i64 @aptus.kernel(i1 %c) {
          %1 = call i64 @aptus.local_id.0()
          br i1 %c, label %then, label %else
        then:
          %stays = call i64 @aptus.group_id.0()
          br label %join
        else:
          %also_stays = call i64 @aptus.group_id.0()
          br label %join
        join:
          %id = phi i64 [ %1, %then ], [ %1, %else ]
          ret i64 %id
        }
        ");
    }
}
