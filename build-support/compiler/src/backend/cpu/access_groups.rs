//! Finds the loads, or the stores, of the fields of one struct, so that a pack can move them together as whole vectors.
//! LLVM's loop vectoriser calls these *interleaved access groups*.
//!
//! A group is plain accesses in one block that are constant distances apart, and lie within [`MOST_GROUP_BYTES`]. The
//! vectoriser may make all the loads of a group at the first, and all its stores at the last, so a group ends at any
//! access that could tell. An atomic, a volatile access or a fence ends every group.

use super::affine::Affine;
use crate::analysis::cfg::{Cfg, Inst, InstId};
use crate::analysis::provenance::Provenance;
use aptus_llvm::{Module, Opcode, Ordering, Type, Value};
use std::ops::Range;

/// A cache line.
pub(super) const MOST_GROUP_BYTES: i64 = 64;
/// Limits that keep the time for a long block linear. Beyond them, the oldest accesses take no more partners.
const MOST_OPEN: usize = 64;
const MOST_MEMBERS: usize = 256;

/// An access, and the bytes that it touches.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub(super) inst: InstId,
    pub(super) bytes: Range<i64>,
}

impl Member {
    pub(super) fn size(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }
}

pub(super) struct AccessGroups {
    /// The members of each group, in program order. Their bytes count from the lowest.
    groups: Vec<Vec<Member>>,
    /// The group of each plain access.
    group_of: Vec<Option<usize>>,
}

/// Accesses at constant distances from one another, to which more can be added.
struct OpenGroup<'c> {
    opcode: Opcode,
    root: Vec<(Value<'c>, i64)>,
    provenance: Provenance,
    members: Vec<Member>,
    /// What has been stored near these loads since the first of them.
    overwritten: Vec<Range<i64>>,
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

impl OpenGroup<'_> {
    /// Whether the group can stay open past `access`, which is about to join it if it is of the same kind.
    fn survives(&mut self, access: &Self) -> bool {
        use Opcode::{Load, Store};
        let bytes = &access.members[0].bytes;
        let overlaps = |other: &Range<i64>| other.start < bytes.end && bytes.start < other.end;
        match (self.opcode, access.opcode) {
            _ if self.members.len() + self.overwritten.len() > MOST_MEMBERS => false,
            (Load, Load) => self.root != access.root || !self.overwritten.iter().any(overlaps),
            _ if self.root != access.root => !may_alias(self.provenance, access.provenance),
            (Load, Store) => {
                self.overwritten.push(bytes.clone());
                true
            }
            _ => !self.members.iter().any(|member| overlaps(&member.bytes)),
        }
    }
}

impl AccessGroups {
    pub(super) fn new<'c>(module: &Module<'c>, cfg: &Cfg<'c>, provenances: &[Provenance]) -> Self {
        let (mut open, mut closed) = (Vec::<OpenGroup>::new(), Vec::new());
        for (id, inst) in cfg.insts.iter().enumerate() {
            if has_other_effect(inst) || id == cfg.blocks[inst.block].insts.start {
                closed.append(&mut open);
            }
            let Some(index) = inst.address_index().filter(|_| is_plain_access(inst)) else {
                continue;
            };
            let address = Affine::of(module, cfg, inst.operands[index]);
            // Offsets this large belong to no struct, and could overflow.
            let (root, start) = match i32::try_from(address.constant) {
                Ok(start) => (address.root(), i64::from(start)),
                Err(_) => (vec![(inst.operands[index].value, 1)], 0),
            };
            let bytes = start..start + module.store_size_of(accessed_type(inst)) as i64;
            let access = OpenGroup {
                opcode: inst.opcode,
                root,
                provenance: Provenance::of(inst.operands[index], provenances),
                members: vec![Member { inst: id, bytes }],
                overwritten: Vec::new(),
            };
            closed.extend(open.extract_if(.., |group| !group.survives(&access)));
            let fits = |it: &&mut OpenGroup| it.opcode == access.opcode && it.root == access.root;
            match open.iter_mut().find(fits) {
                Some(group) => group.members.extend(access.members),
                None => open.push(access),
            }
            closed.extend(open.drain(..open.len().saturating_sub(MOST_OPEN)));
        }
        let groups = closed.into_iter().chain(open);
        let groups = Vec::from_iter(groups.flat_map(|group| cut_into_lines(group.members)));
        let mut group_of = vec![None; cfg.insts.len()];
        for (index, members) in groups.iter().enumerate() {
            members
                .iter()
                .for_each(|it| group_of[it.inst] = Some(index));
        }
        Self { groups, group_of }
    }

    /// The group of the plain access `inst`, in program order.
    pub(super) fn members(&self, inst: InstId) -> &[Member] {
        &self.groups[self.group_of[inst].expect("the access is plain")]
    }
}

/// Of the `members` of a group, those that touch the same struct as `inst`, if each lane has a struct of `stride`
/// elements of `size` bytes. They are in program order.
pub(super) fn fields(members: &[Member], inst: InstId, size: i64, stride: i64) -> Vec<Field> {
    let members = members.iter().filter(|it| it.size() == size);
    let lowest = members.clone().map(|it| it.bytes.start).min().unwrap_or(0);
    let field = |&Member { inst, ref bytes }: &Member| {
        let element = Some(bytes.start - lowest).filter(|bytes| bytes % size == 0)? / size;
        Some(Field { element, inst })
    };
    let fields: Option<Vec<_>> = members.map(field).collect();
    let Some(mut fields) = fields.filter(|_| stride >= 2) else {
        return vec![Field { element: 0, inst }];
    };
    // A group may reach into the structs of other lanes.
    let own = fields.iter().find(|field| field.inst == inst).copied();
    fields.retain(|field| own.is_some_and(|own| field.element / stride == own.element / stride));
    fields.iter_mut().for_each(|field| field.element %= stride);
    fields
}

/// Whether an instruction copies or fills a number of bytes that only the C library moves quickly.
pub(super) fn is_block_move(inst: &Inst) -> bool {
    matches!(
        inst.llvm_intrinsic(),
        Some("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline")
    )
}

/// Whether an instruction touches or orders memory, and is not a plain access.
pub(super) fn has_other_effect(inst: &Inst) -> bool {
    inst.opcode == Opcode::Fence
        || is_block_move(inst)
        || inst.address_index().is_some() && !is_plain_access(inst)
}

/// Cuts accesses with one root into groups that are no longer than [`MOST_GROUP_BYTES`].
fn cut_into_lines(mut members: Vec<Member>) -> Vec<Vec<Member>> {
    members.sort_by_key(|member| member.bytes.start);
    let (mut groups, mut lowest) = (Vec::<Vec<Member>>::new(), 0);
    for Member { inst, bytes } in members {
        if groups.is_empty() || bytes.end - lowest > MOST_GROUP_BYTES {
            groups.push(Vec::new());
            lowest = bytes.start;
        }
        let (last, bytes) = (groups.len() - 1, bytes.start - lowest..bytes.end - lowest);
        groups[last].push(Member { inst, bytes });
    }
    (groups.iter_mut()).for_each(|members| members.sort_by_key(|member| member.inst));
    groups
}

#[cfg(test)]
mod tests {
    use super::{AccessGroups, fields};
    use crate::analysis::cfg::Cfg;
    use crate::analysis::provenance::provenances;
    use crate::testing::with_module;

    /// The elements that move with the `first` access, where `%second` is the address of `y[1]`.
    fn elements(first: &str, rest: &str, stride: i64) -> Vec<i64> {
        let ir = format!(
            "define void @aptus.kernel(ptr %x, i64 %x.len, ptr %y, i64 %y.len) {{
              %second = getelementptr i32, ptr %y, i64 1
              {first}
              {rest}
              ret void
            }}"
        );
        with_module(&ir, |module| {
            let cfg = Cfg::of_kernel(module);
            let groups = AccessGroups::new(module, &cfg, &provenances(&cfg));
            let fields = fields(groups.members(1), 1, 4, stride);
            fields.iter().map(|field| field.element).collect()
        })
    }

    fn stored(between: &str, stride: i64) -> Vec<i64> {
        let rest = format!("{between}\n store float 0.0, ptr %y");
        elements("store i32 1, ptr %second", &rest, stride)
    }

    #[test]
    fn stores_to_one_struct_are_grouped_across_accesses_to_other_memory() {
        assert_eq!(stored("load i32, ptr %x", 2), [1, 0]);
        assert_eq!(stored("", 1), [0]);
    }

    #[test]
    fn a_store_is_not_put_off_past_what_could_see_it() {
        for between in ["load i32, ptr %second", "load i64, ptr %y", "fence release"] {
            assert_eq!(stored(between, 2), [0], "{between}");
        }
    }

    #[test]
    fn a_load_is_not_made_before_a_store_that_it_could_see() {
        let loaded = |between: &str| {
            let rest = format!("{between}\n load i32, ptr %y");
            elements("load i32, ptr %second", &rest, 2)
        };
        assert_eq!(loaded("store i32 0, ptr %second"), [1, 0]);
        assert_eq!(loaded("store i8 0, ptr %y"), [0]);
        let anywhere = "%any = getelementptr i32, ptr %y, i64 %x.len\n store i32 0, ptr %any";
        assert_eq!(loaded(anywhere), [0]);
    }
}
