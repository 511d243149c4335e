//! Loads and stores of the fields of one struct, which a pack can move together.

use crate::analysis::cfg::{Cfg, Inst, InstId, Operand};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::gep_scales;
use aptus_llvm::{Module, Opcode, Ordering, Type, TypeKind, Value};

/// Accesses of one type at constant distances, in one block. The stores of a family can wait for its last.
struct Family<'c> {
    opcode: Opcode,
    ty: Type<'c>,
    root: Value<'c>,
    provenance: Provenance,
    /// With their offsets in bytes.
    members: Vec<(i64, InstId)>,
}

pub(super) struct Fields<'c> {
    families: Vec<Family<'c>>,
    family_of: Vec<Option<usize>>,
}

/// Whether an instruction that touches memory is a load or store that may be merged with its neighbours'.
pub(super) fn is_plain_access(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Load | Opcode::Store)
        && !inst.value.is_volatile()
        && inst.value.ordering() == Ordering::NotAtomic
}

/// What a load gives or a store takes.
pub(super) fn accessed_type<'c>(inst: &Inst<'c>) -> Type<'c> {
    if inst.opcode == Opcode::Store {
        inst.operands[0].value.ty()
    } else {
        inst.value.ty()
    }
}

impl<'c> Fields<'c> {
    pub(super) fn new(module: &Module<'c>, cfg: &Cfg<'c>, provenances: &[Provenance]) -> Self {
        let mut fields = Self {
            families: Vec::new(),
            family_of: vec![None; cfg.insts.len()],
        };
        for block in &cfg.blocks {
            let mut open = Vec::new();
            for (id, inst) in block.insts.clone().map(|id| (id, &cfg.insts[id])) {
                match inst.address_index() {
                    Some(position) if is_plain_access(inst) => {
                        let address = inst.operands[position];
                        let (root, offset) = root_of(module, cfg, address);
                        let (ty, provenance) =
                            (accessed_type(inst), Provenance::of(address, provenances));
                        let alone = Family {
                            opcode: inst.opcode,
                            ty,
                            root,
                            provenance,
                            members: vec![(offset, id)],
                        };
                        fields.join(&mut open, alone, module.size_of(ty));
                    }
                    None if inst.opcode != Opcode::Fence => {}
                    _ => open.clear(),
                }
            }
        }
        fields
    }

    fn join(&mut self, open: &mut Vec<usize>, alone: Family<'c>, size: u64) {
        let (offset, id) = alone.members[0];
        let is_kin = |family: &Family<'c>| family.root == alone.root && family.ty == alone.ty;
        open.retain(|&index| {
            let family = &self.families[index];
            let is_elsewhere = family.provenance != alone.provenance
                && ![family.provenance, alone.provenance].contains(&Provenance::Unknown);
            let is_beside = is_kin(family)
                && family
                    .members
                    .iter()
                    .all(|member| member.0.abs_diff(offset) >= size);
            family.opcode == Opcode::Load || is_elsewhere || is_beside
        });
        let known = open.iter().copied().find(|&index| {
            is_kin(&self.families[index]) && self.families[index].opcode == alone.opcode
        });
        self.family_of[id] = known.or(Some(self.families.len()));
        match known {
            Some(index) => self.families[index].members.push((offset, id)),
            None => {
                open.push(self.families.len());
                self.families.push(alone);
            }
        }
    }

    /// The accesses to the same struct as `id`, if each lane has one of `stride` elements of `size` bytes.
    /// They are in program order, with the place of each one's element.
    pub(super) fn beside(&self, id: InstId, size: i64, stride: i64) -> Vec<(i64, InstId)> {
        let members = self.family_of[id].map_or(&[][..], |index| &self.families[index].members);
        let lowest = members.iter().map(|member| member.0).min().unwrap_or(0);
        let fits = |member: &(i64, InstId)| {
            member
                .0
                .checked_sub(lowest)
                .is_some_and(|bytes| bytes % size == 0)
        };
        if stride < 2 || members.is_empty() || !members.iter().all(fits) {
            return vec![(0, id)];
        }
        let elements = members
            .iter()
            .map(|&(offset, id)| ((offset - lowest) / size, id));
        let own = elements
            .clone()
            .find(|member| member.1 == id)
            .map(|member| member.0 / stride);
        elements
            .filter(|member| Some(member.0 / stride) == own)
            .map(|(element, id)| (element % stride, id))
            .collect()
    }
}

/// A pointer as another plus a constant.
fn root_of<'c>(module: &Module<'c>, cfg: &Cfg<'c>, mut pointer: Operand<'c>) -> (Value<'c>, i64) {
    let mut offset = 0i64;
    while let Some(inst) = pointer
        .inst
        .map(|id| &cfg.insts[id])
        .filter(|inst| inst.opcode == Opcode::Gep)
    {
        let (&[base, index], false) = (
            &inst.operands[..],
            inst.value.gep_type().kind() == TypeKind::Struct,
        ) else {
            break;
        };
        let Some(index) = index.value.as_i64() else {
            break;
        };
        offset = offset.wrapping_add(index.wrapping_mul(gep_scales(module, inst.value)[0]));
        pointer = base;
    }
    (pointer.value, offset)
}
