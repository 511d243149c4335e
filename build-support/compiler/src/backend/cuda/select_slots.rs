//! Replaces an access through a choice of slots in private arrays by accesses to each of those slots.
//!
//! An unrolled search or insertion ends with a phi of the slots at which it may stop. That one pointer would keep the
//! whole array in memory. Afterwards every address is a constant, and `sroa` puts the array in registers.
//!
//! The pass takes any kernel. It leaves the phi for dead-code elimination.
//!
//! ```text
//! p = phi [a, &array[0]], [b, &array[1]]          k = phi [a, 0], [b, 1]
//! *p = x                                    =>    array[0] = k == 0 ? x : array[0]
//!                                                 array[1] = k == 1 ? x : array[1]
//! ```

use crate::ir::gep::strip_constant_offsets;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Value};

/// Each access costs a comparison and a select for each slot.
const MOST_SLOTS: usize = 16;

/// Returns whether it changed anything.
pub(super) fn select_slots(module: &mut Module) -> bool {
    let mut phis = module.instructions();
    phis.retain(|it| it.is(Opcode::Phi) && it.ty().is_pointer());
    (phis.into_iter()).fold(false, |changed, phi| {
        expand(module, phi).is_some() | changed
    })
}

fn expand<'c>(module: &Module<'c>, phi: Value<'c>) -> Option<()> {
    let edges = phi.incoming();
    let slots = Vec::from_iter(
        edges
            .iter()
            .map(|edge| strip_constant_offsets(module, edge.0)),
    );
    let is_variable = |slot: &(Value, u64)| slot.0.is(Opcode::Alloca);
    (slots.len() <= MOST_SLOTS && slots.iter().all(is_variable)).then_some(())?;
    let accesses = accesses_through(module, phi)?;
    // Each slot is now read whichever is chosen, so all must lie within their variables.
    for &(access, field) in &accesses {
        let size = module.store_size_of(accessed(access).ty());
        let fits = |&(variable, offset): &(Value<'c>, u64)| {
            offset.wrapping_add(field).saturating_add(size)
                <= module.size_of(variable.allocated_type())
        };
        slots.iter().all(fits).then_some(())?;
    }
    let word = module.context().int(32);
    let chosen = Builder::before(module, phi).phi(word);
    let first_like = |slot| slots.iter().position(|it| it == slot).unwrap_or(0);
    for (slot, edge) in slots.iter().zip(&edges) {
        chosen.add_incoming(word.constant(first_like(slot) as u32), edge.1);
    }
    for (access, field) in accesses {
        let (builder, ty) = (Builder::before(module, access), accessed(access).ty());
        let mut loaded = ty.poison();
        for (index, slot) in slots
            .iter()
            .enumerate()
            .filter(|it| first_like(it.1) == it.0)
        {
            let address = builder.offset(slot.0, slot.1.wrapping_add(field));
            let is_chosen = builder.icmp(IntPredicate::Eq, chosen, word.constant(index as u32));
            let old = builder.load(ty, address);
            old.set_alignment(1);
            match access.is(Opcode::Load) {
                true => loaded = builder.select(is_chosen, old, loaded),
                false => (builder
                    .store(builder.select(is_chosen, access.operand(0), old), address))
                .set_alignment(1),
            }
        }
        match access.is(Opcode::Load) {
            true => access.replace(loaded),
            false => access.erase(),
        }
    }
    Some(())
}

/// The value that a load gives, or that a store takes.
fn accessed(access: Value) -> Value {
    if access.is(Opcode::Load) {
        access
    } else {
        access.operand(0)
    }
}

/// The loads and stores at constant offsets from `phi`, unless it has some other use.
fn accesses_through<'c>(module: &Module<'c>, phi: Value<'c>) -> Option<Vec<(Value<'c>, u64)>> {
    let (mut accesses, mut pointers) = (Vec::new(), vec![phi]);
    while let Some(pointer) = pointers.pop() {
        let (base, offset) = strip_constant_offsets(module, pointer);
        (base == phi).then_some(())?;
        for user in pointer.users() {
            match user.opcode()? {
                Opcode::Gep => pointers.push(user),
                Opcode::Load | Opcode::Store
                    if !user.is_volatile()
                        && !user.is_atomic_access()
                        && accessed(user).ty().bits().is_some() =>
                {
                    accesses.push((user, offset));
                }
                _ => return None,
            }
        }
    }
    (!accesses.is_empty()).then_some(accesses)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, with_module};

    fn kernel(uses: &str) -> String {
        format!(
            "define i32 @aptus.kernel(i1 %c, i32 %x) {{
            entry:
              %array = alloca [2 x i32]
              %second = getelementptr i32, ptr %array, i64 1
              store i32 5, ptr %array
              store i32 6, ptr %second
              br i1 %c, label %other, label %join
            other:
              br label %join
            join:
              %slot = phi ptr [ %array, %entry ], [ %second, %other ]
              {uses}
              %last = load i32, ptr %second
              ret i32 %last
            }}"
        )
    }

    #[test]
    fn an_array_with_a_chosen_slot_goes_to_registers() {
        let promote = |module: &mut Module| {
            assert!(select_slots(module));
            module.run_passes("function(adce,sroa,adce)", None).unwrap();
        };
        insta::assert_snapshot!(after(&kernel("store i32 %x, ptr %slot"), promote), @r"
        define i32 @aptus.kernel(i1 %c, i32 %x) {
        entry:
          br i1 %c, label %other, label %join
        other:
          br label %join
        join:
          %0 = phi i32 [ 0, %entry ], [ 1, %other ]
          %1 = icmp eq i32 %0, 1
          %2 = select i1 %1, i32 %x, i32 6
          ret i32 %2
        }
        ");
    }

    #[test]
    fn a_pointer_stays_if_it_escapes_or_some_choice_would_leave_the_array() {
        for uses in ["store ptr %slot, ptr null", "store i64 0, ptr %slot"] {
            assert!(!with_module(&kernel(uses), select_slots), "{uses}");
        }
    }
}
