//! Finds the loads, or the stores, of the fields of one struct, so that a pack can move them together as whole vectors.
//! LLVM's loop vectoriser calls these *interleaved access groups*.
//!
//! A group is plain accesses of one type in one block, at constant distances from one pointer. The vectoriser puts off
//! the stores of a group until the last of them, so a group of stores ends at any access that might overlap it.
//! An atomic, a volatile access or a fence ends every group.

use crate::analysis::cfg::{Cfg, Inst, InstId};
use crate::analysis::provenance::Provenance;
use aptus_llvm::{Module, Opcode, Ordering, Type, TypeKind, Value};

struct AccessGroup<'c> {
    opcode: Opcode,
    ty: Type<'c>,
    root: Value<'c>,
    provenance: Provenance,
    /// The bytes from `root` to each access, in program order.
    members: Vec<(i64, InstId)>,
}

pub(super) struct AccessGroups<'c> {
    groups: Vec<AccessGroup<'c>>,
    /// The group of each plain access.
    group_of: Vec<Option<usize>>,
}

/// An access, and the element of its lane's struct that it touches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) element: i64,
    pub(super) inst: InstId,
}

/// Whether an instruction is a load or store that may be merged with those of other work-items.
pub(super) fn is_plain_access(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Load | Opcode::Store)
        && !inst.value.is_volatile()
        && inst.value.ordering() == Ordering::NotAtomic
}

/// The type that a load gives or a store takes.
pub(super) fn accessed_type<'c>(inst: &Inst<'c>) -> Type<'c> {
    match inst.opcode {
        Opcode::Store => inst.operands[0].value.ty(),
        _ => inst.value.ty(),
    }
}

pub(super) fn may_alias(one: Provenance, other: Provenance) -> bool {
    one == other || [one, other].contains(&Provenance::Unknown)
}

impl<'c> AccessGroups<'c> {
    pub(super) fn new(module: &Module<'c>, cfg: &Cfg<'c>, provenances: &[Provenance]) -> Self {
        let (mut groups, mut group_of) = (Vec::<AccessGroup>::new(), vec![None; cfg.insts.len()]);
        // The groups that can still take members.
        let mut open: Vec<usize> = Vec::new();
        for (id, inst) in cfg.insts.iter().enumerate() {
            let address = inst.address_index().map(|index| inst.operands[index]);
            let is_ordered =
                inst.opcode == Opcode::Fence || address.is_some() && !is_plain_access(inst);
            if is_ordered || id == cfg.blocks[inst.block].insts.start {
                open.clear();
            }
            let Some(address) = address.filter(|_| !is_ordered) else {
                continue;
            };
            let (root, offset) = split_offset(module, address.value);
            let (ty, provenance) = (accessed_type(inst), Provenance::of(address, provenances));
            let is_related = |group: &AccessGroup| group.root == root && group.ty == ty;
            let is_apart = |member: &(i64, InstId)| member.0.abs_diff(offset) >= module.size_of(ty);
            open.retain(|&index| {
                let group = &groups[index];
                group.opcode == Opcode::Load
                    || !may_alias(group.provenance, provenance)
                    || is_related(group) && group.members.iter().all(is_apart)
            });
            let fits =
                |&index: &usize| is_related(&groups[index]) && groups[index].opcode == inst.opcode;
            let index = open.iter().copied().find(fits).unwrap_or(groups.len());
            if index == groups.len() {
                open.push(index);
                groups.push(AccessGroup {
                    opcode: inst.opcode,
                    ty,
                    root,
                    provenance,
                    members: Vec::new(),
                });
            }
            groups[index].members.push((offset, id));
            group_of[id] = Some(index);
        }
        Self { groups, group_of }
    }

    /// The accesses to the same struct as the plain access `inst`, in program order, if each lane has a struct of
    /// `stride` elements of `size` bytes.
    pub(super) fn fields(&self, inst: InstId, size: i64, stride: i64) -> Vec<Field> {
        let members = &self.groups[self.group_of[inst].expect("the access is plain")].members;
        let lowest = members.iter().map(|member| member.0).min().unwrap_or(0);
        let field = |&(offset, inst): &(i64, InstId)| {
            let element = offset
                .checked_sub(lowest)
                .filter(|bytes| bytes % size == 0)?
                / size;
            Some(Field { element, inst })
        };
        let fields: Option<Vec<_>> = members.iter().map(field).collect();
        let Some(mut fields) = fields.filter(|_| stride >= 2) else {
            return vec![Field { element: 0, inst }];
        };
        // A group may reach into the structs of other lanes.
        let own = fields.iter().find(|field| field.inst == inst).copied();
        fields
            .retain(|field| own.is_some_and(|own| field.element / stride == own.element / stride));
        fields.iter_mut().for_each(|field| field.element %= stride);
        fields
    }
}

/// A pointer as another plus a constant number of bytes.
fn split_offset<'c>(module: &Module<'c>, mut pointer: Value<'c>) -> (Value<'c>, i64) {
    let mut offset = 0i64;
    while pointer.is(Opcode::Gep)
        && pointer.gep_type().kind() != TypeKind::Struct
        && let [base, index] = pointer.operands()[..]
        && let Some(index) = index.as_i64()
    {
        let scale = module.size_of(pointer.gep_type()) as i64;
        (pointer, offset) = (base, offset.wrapping_add(index.wrapping_mul(scale)));
    }
    (pointer, offset)
}

#[cfg(test)]
mod tests {
    use super::AccessGroups;
    use crate::analysis::cfg::Cfg;
    use crate::analysis::provenance::provenances;
    use crate::testing::with_module;

    /// The elements that move with a store to `y[1]`, which `between` parts from a store to `y[0]`.
    fn elements(between: &str, stride: i64) -> Vec<i64> {
        let ir = format!(
            "define void @aptus.kernel(ptr %x, i64 %x.len, ptr %y, i64 %y.len) {{
              %second = getelementptr i32, ptr %y, i64 1
              store i32 1, ptr %second
              {between}
              store i32 0, ptr %y
              ret void
            }}"
        );
        with_module(&ir, |module| {
            let cfg = Cfg::of_kernel(module);
            let fields = AccessGroups::new(module, &cfg, &provenances(&cfg)).fields(1, 4, stride);
            fields.iter().map(|field| field.element).collect()
        })
    }

    #[test]
    fn stores_to_one_struct_are_grouped_across_accesses_to_other_memory() {
        assert_eq!(elements("load i32, ptr %x", 2), [1, 0]);
        assert_eq!(elements("", 1), [0]);
    }

    #[test]
    fn a_store_is_not_put_off_past_what_could_see_it() {
        for between in ["load i32, ptr %second", "load i64, ptr %y", "fence release"] {
            assert_eq!(elements(between, 2), [0], "{between}");
        }
    }
}
