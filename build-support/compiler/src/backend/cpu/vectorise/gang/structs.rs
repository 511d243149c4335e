//! Loads and stores of several fields of a struct that is anywhere for each lane, by [transposing](super::super::transpose) it.

use super::masks::{is_empty, is_full};
use super::{Emitter, GangValue};
use crate::analysis::cfg::{InstId, Operand};
use crate::backend::cpu::access_groups::{Member, accessed_type};
use crate::backend::cpu::vectorise::transpose::Rows;
use aptus_llvm::{Opcode, Type, Value};

impl<'c> Emitter<'c> {
    /// The first load of a group that comes here makes them all, and so does the last store.
    pub(super) fn transposed(&self, id: InstId, members: &[Member], unit: i64) -> GangValue<'c> {
        let (b, inst) = (self.b, &self.cfg.insts[id]);
        let is_load = inst.opcode == Opcode::Load;
        if let Some(loaded) = self.loaded_early.borrow_mut().remove(&id) {
            return loaded;
        }
        if !is_load && members.last().is_some_and(|last| last.inst != id) {
            return Vec::new();
        }
        let own = members.iter().find(|member| member.inst == id);
        let own = own.expect("an access is in its group").bytes.start;
        let bytes = members.iter().map(|it| it.bytes.end).fold(0, i64::max);
        let word = self.wide(b.context().int(8 * unit as u32));
        let place = |member: &Member| {
            let (start, ty) = (
                member.bytes.start,
                accessed_type(&self.cfg.insts[member.inst]),
            );
            (
                (start / unit) as usize,
                word.constant(8 * (start % unit)),
                ty,
            )
        };
        let stored = members.iter().filter(|_| !is_load);
        let stored =
            Vec::from_iter(stored.map(|it| self.vectors(self.cfg.insts[it.inst].operands[0])));
        let mut loaded = vec![Vec::new(); members.len()];
        for pack in self
            .packs()
            .filter(|&pack| is_load || !is_empty(self.mask[pack]))
        {
            let rows = &self.lane_addresses(inst.operands[inst.operands.len() - 1], -own, pack);
            let rows = Rows {
                b,
                isa: self.phase.isa,
                rows,
                bytes,
                unit,
            };
            if is_load {
                let columns = rows.load();
                for (packs, (column, shift, ty)) in loaded.iter_mut().zip(members.iter().map(place))
                {
                    packs.push(self.out_of_word(b.lshr(columns[column], shift), ty));
                }
                continue;
            }
            let mut columns = vec![word.zero(); (bytes as usize).div_ceil(unit as usize)];
            for (packs, (column, shift, ty)) in stored.iter().zip(members.iter().map(place)) {
                // Padding may be undefined, which must not spread to the fields beside it.
                let bits = b.resize(
                    self.retyped(b.freeze(packs[pack]), self.integer_like(ty)),
                    word,
                );
                columns[column] = b.or(columns[column], b.binary(Opcode::Shl, bits, shift));
            }
            rows.store(&columns);
        }
        let mut early = self.loaded_early.borrow_mut();
        early.extend(members.iter().map(|member| member.inst).zip(loaded));
        early.remove(&id).expect("an access is in its group")
    }

    /// The address of each lane of a pack, plus `offset`. Inactive lanes get one that they can read and write without harm.
    pub(super) fn lane_addresses(
        &self,
        address: Operand<'c>,
        offset: i64,
        pack: usize,
    ) -> Vec<Value<'c>> {
        let (b, mask, lanes) = (self.b, self.mask[pack], 0..i64::from(self.gang.width));
        if let Some(linear) = self.shape(address).linear().filter(|_| is_full(mask)) {
            let at = |lane| {
                b.offset(
                    self.base(address, pack),
                    linear.lane.wrapping_mul(lane).wrapping_add(offset),
                )
            };
            return lanes.map(at).collect();
        }
        let spare = b.splat(self.inputs.spare, self.gang.width);
        let pointers = self.blend(mask, b.offset(self.vectors(address)[pack], offset), spare);
        let pointers = self.spill(&[pointers]);
        Vec::from_iter(lanes.map(|lane| self.reload(pointers, lane as u32)))
    }

    /// The integer type with the size of `ty`.
    pub(super) fn integer_like(&self, ty: Type<'c>) -> Type<'c> {
        self.b
            .context()
            .int(8 * self.phase.module.size_of(ty) as u32)
    }

    /// The bits of a pack as a pack of `ty`, which has the same size.
    pub(super) fn retyped(&self, pack: Value<'c>, ty: Type<'c>) -> Value<'c> {
        let (b, from) = (self.b, pack.ty().scalar());
        if from == ty {
            return pack;
        }
        let cast = |pointer: Type, opcode| {
            if pointer.is_pointer() {
                opcode
            } else {
                Opcode::BitCast
            }
        };
        let bits = b.cast(
            cast(from, Opcode::PtrToInt),
            pack,
            self.wide(self.integer_like(ty)),
        );
        b.cast(cast(ty, Opcode::IntToPtr), bits, self.wide(ty))
    }

    /// The value of type `ty` in the low bits of each lane.
    pub(super) fn out_of_word(&self, words: Value<'c>, ty: Type<'c>) -> Value<'c> {
        self.retyped(self.b.resize(words, self.wide(self.integer_like(ty))), ty)
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::cpu::plan::Gang;
    use crate::backend::cpu::testing::{kernel_of, vectorised_with};
    use aptus_core::{abi::ParamKind, record::CpuIsa};

    #[test]
    fn fields_of_any_types_take_one_load_and_one_store_for_each_lane() {
        let fields = (0..).zip(["float", "i32", "i16", "i16"]).map(|(n, ty)| {
            format!(
                "%from{n} = getelementptr {{ float, i32, i16, i16 }}, ptr %x, i64 %square, i32 {n}
                %to{n} = getelementptr {{ float, i32, i16, i16 }}, ptr %y, i64 %square, i32 {n}
                %v{n} = load {ty}, ptr %from{n}
                store {ty} %v{n}, ptr %to{n}\n"
            )
        });
        let body = format!("%square = mul i64 %i, %i \n {}", String::from_iter(fields));
        let kernel = kernel_of(ParamKind::Scatter);
        let (_, ir) = vectorised_with(&kernel, CpuIsa::Avx512, Gang::partial(8), &body);
        let counts = [
            "call <4 x i32> @llvm.masked.load",
            "store <3 x i32>",
            "scatter",
        ]
        .map(|it| ir.matches(it).count());
        assert_eq!(counts, [8, 8, 0], "{ir}");
        let is_only_for_loads = |line: &str| line.contains("@llvm.masked.load.v4i32");
        let mut masked = ir.lines().filter(|line| line.contains("llvm.masked"));
        assert!(masked.all(is_only_for_loads), "{ir}");
    }
}
