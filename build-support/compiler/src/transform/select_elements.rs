//! Reads and writes a very small array with selects, where an index that is not a constant would keep it in memory.
//!
//! Such an index is a gather or a scatter on a CPU, and an access to slow memory on a GPU. A few selects cost less, and the
//! array then becomes registers for all its other accesses too.
//!
//! ```text
//! x = array[i]    =>    x = i == 2 ? array[2] : i == 1 ? array[1] : array[0]
//! ```
//!
//! It runs once loops are unrolled, so that the indices which remain are not constants in disguise. `sroa` must follow.

use crate::analysis::affine::Affine;
use crate::ir::intrinsics::is_hint;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};

/// The most places that one access may choose from.
const MOST_PLACES: usize = 8;
/// The most selects for one array.
const MOST_SELECTS: usize = 128;

pub(crate) fn select_elements(module: &Module) {
    for function in module.definitions() {
        let mut arrays = function.entry_block().instructions();
        arrays.retain(|it| it.is(Opcode::Alloca));
        for array in arrays {
            if let Some(accesses) = variable_accesses(module, array)
                && accesses.iter().map(|it| it.places.len()).sum::<usize>() <= MOST_SELECTS
            {
                accesses
                    .into_iter()
                    .for_each(|access| access.replace(module, array));
            }
        }
    }
}

/// A load or a store whose offset in its array is not a constant.
struct Access<'c> {
    instruction: Value<'c>,
    /// The offsets that it can have.
    places: Vec<u64>,
}

/// `None` if the array would stay in memory all the same.
fn variable_accesses<'c>(module: &Module<'c>, array: Value<'c>) -> Option<Vec<Access<'c>>> {
    let (mut accesses, mut pointers) = (Vec::new(), vec![array]);
    while let Some(pointer) = pointers.pop() {
        let offset = Some(Affine::of(module, pointer)).filter(|it| it.factor_of(array) == 1)?;
        let offset = offset.substitute(array, &Affine::default());
        for user in pointer.users() {
            if user.is(Opcode::Gep) {
                pointers.push(user);
            } else if user.accessed_address() == Some(pointer) {
                let is_plain = !user.is_volatile() && !user.is_atomic_access();
                let escapes = user.is(Opcode::Store) && user.operand(0) == pointer;
                (is_plain && !escapes).then_some(())?;
                if offset.as_constant().is_none() {
                    accesses.push(Access::new(module, array, user, &offset)?);
                }
            } else {
                let name = user.called_intrinsic()?;
                let is_fixed_move =
                    || name.starts_with("llvm.mem") && user.operand(2).is_constant();
                (offset.as_constant().is_some()
                    && (is_hint(&name["llvm.".len()..]) || is_fixed_move()))
                .then_some(())?;
            }
        }
    }
    Some(accesses)
}

impl<'c> Access<'c> {
    fn new(
        module: &Module<'c>,
        array: Value<'c>,
        instruction: Value<'c>,
        offset: &Affine<'c>,
    ) -> Option<Self> {
        let ty = if instruction.is(Opcode::Load) {
            instruction.ty()
        } else {
            instruction.operand(0).ty()
        };
        matches!(ty.kind(), TypeKind::Int(_) | TypeKind::Float(_)).then_some(())?;
        // A product that wraps keeps only the powers of two in its factor.
        let stride = 1u64
            << offset
                .terms
                .iter()
                .map(|term| term.1.trailing_zeros())
                .min()?;
        let last = module
            .size_of(array.allocated_type())
            .checked_sub(module.store_size_of(ty))?;
        let places = (offset.constant as u64 % stride..=last).step_by(stride as usize);
        let places = Vec::from_iter(places.take(MOST_PLACES + 1));
        (1..=MOST_PLACES).contains(&places.len()).then_some(Self {
            instruction,
            places,
        })
    }

    fn replace(self, module: &Module<'c>, array: Value<'c>) {
        let (b, size) = (
            Builder::before(module, self.instruction),
            module.context().int(64),
        );
        let address = self
            .instruction
            .accessed_address()
            .expect("it is an access");
        let offset = Affine::of(module, address)
            .plus(-1, &Affine::of(module, array))
            .emit(&b, size);
        let stored = self
            .instruction
            .is(Opcode::Store)
            .then(|| self.instruction.operand(0));
        let (ty, mut chosen) = (stored.unwrap_or(self.instruction).ty(), None);
        for place in self.places {
            let (address, is_here) = (
                b.offset(array, place),
                b.icmp(IntPredicate::Eq, offset, size.constant(place)),
            );
            let old = b.load(ty, address);
            old.set_alignment(1);
            match stored {
                Some(new) => b
                    .store(b.select(is_here, new, old), address)
                    .set_alignment(1),
                None => chosen = Some(chosen.map_or(old, |other| b.select(is_here, old, other))),
            }
        }
        match chosen {
            Some(chosen) => self.instruction.replace(chosen),
            None => self.instruction.erase(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn selected(len: u32) -> String {
        let ir = format!(
            "define i32 @aptus.kernel(i64 %i, i64 %j, i32 %x) {{
              %array = alloca [{len} x i32]
              store i64 0, ptr %array
              %to = getelementptr i32, ptr %array, i64 %i
              store i32 %x, ptr %to
              %from = getelementptr i32, ptr %array, i64 %j
              %y = load i32, ptr %from
              ret i32 %y
            }}"
        );
        after(&ir, |ir| {
            select_elements(ir);
            ir.run_passes("function(adce,sroa,instsimplify,adce)", None)
                .unwrap();
        })
    }

    #[test]
    fn a_short_array_becomes_registers_and_a_long_one_stays() {
        let short = selected(2);
        assert!(
            !short.contains("alloca") && short.matches("select").count() == 3,
            "{short}"
        );
        assert!(!selected(9).contains("select"));
    }
}
