//! Gives each access to a buffer the alignment that it has if the buffer starts at a multiple of 16 bytes.
//!
//! LLVM's code generator then joins neighbouring stores, and loads of memory that may change. A Rust type such as
//! `[f32; 4]` promises only the alignment of its fields, but nearly every buffer has more.
//!
//! The pass needs a kernel in canonical form. It raises an alignment only beside another access, and says for which
//! buffers it did.
//!
//! ```text
//! store float %x, ptr %element, align 4      =>    store float %x, ptr %element, align 8
//! store float %y, ptr %second, align 4             store float %y, ptr %second, align 4
//! ```

use super::addresses::Addresses;
use super::facts::KernelFacts;
use super::predicate::split_guards;
use crate::analysis::provenance::Provenance;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Module, Opcode};
use std::collections::{BTreeSet, HashSet};

pub(super) fn align_accesses<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    aligned: &mut BTreeSet<usize>,
) {
    let addresses = Addresses::new(module, &kernel.cfg, &kernel.portable.params);
    let (mut accesses, mut starts) = (Vec::new(), HashSet::new());
    for inst in &kernel.cfg.insts {
        if let Opcode::Load | Opcode::Store = inst.opcode
            && let Some(ParamKind::Slice | ParamKind::Element | ParamKind::Scatter) =
                kernel.param_kind(inst)
            && let (Provenance::Param(param), Some(index)) =
                (kernel.provenance(inst), inst.address_index())
        {
            let address = split_guards(&kernel.cfg, inst).1[index];
            starts.insert((inst.opcode, addresses.sum(address)));
            accesses.push((inst, param, address));
        }
    }
    for (inst, param, address) in accesses {
        let value = if inst.opcode == Opcode::Load {
            inst.value
        } else {
            inst.operands[0].value
        };
        let (size, (sum, offset)) = (module.store_size_of(value.ty()), addresses.sum(address));
        let (old, new) = (
            u64::from(inst.value.alignment()),
            addresses.low_bits(address).alignment(),
        );
        let has_neighbour =
            starts.contains(&(inst.opcode, (sum, offset.wrapping_add(size as i64))));
        if new > old && (size > old || has_neighbour) {
            inst.value.set_alignment(new as u32);
            aligned.insert(param);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::testing::{kernel, printed};

    #[test]
    fn only_an_access_with_a_neighbour_asks_for_an_aligned_buffer() {
        let ir = "define void @aptus.kernel(ptr %pairs, i64 %n, ptr %single, i64 %m) {
              %id = call i64 @aptus.global_id.0()
              %first = getelementptr [2 x i32], ptr %pairs, i64 %id
              %second = getelementptr i32, ptr %first, i64 1
              store i32 1, ptr %first
              store i32 2, ptr %second
              store i32 3, ptr %single
              ret void
            }";
        let mut aligned = BTreeSet::new();
        let ir = with_facts(ir, &kernel(&[ParamKind::Scatter; 2]), |module, kernel| {
            align_accesses(module, kernel, &mut aligned);
            printed(module)
        });
        assert_eq!(aligned, [0].into());
        insta::assert_snapshot!(ir, @r"
        define void @aptus.kernel(ptr %pairs, i64 %n, ptr %single, i64 %m) {
          %id = call i64 @aptus.global_id.0()
          %first = getelementptr [2 x i32], ptr %pairs, i64 %id
          %second = getelementptr i32, ptr %first, i64 1
          store i32 1, ptr %first, align 8
          store i32 2, ptr %second, align 4
          store i32 3, ptr %single, align 4
          ret void
        }
        ");
    }
}
