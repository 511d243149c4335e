//! Finds the values that differ across a work-group, and are the same across each of its sub-groups.
//!
//! It follows the [`Bits`] of each integer from the ids, and relies on what every back end does:
//!
//! - A sub-group is an aligned run of local indices, and those are row-major.
//! - The launch is whole work-groups, as it is for any kernel with a sub-group operation.
//!
//! Without a required work-group size a group may start at any global id, so only the local ids
//! tell anything. The result only decides which kernels are accepted. Back ends need not know of
//! it: a branch that they take for divergent still keeps the lanes of a sub-group together.

use super::bits::{Bit, Bits, Sign};
use super::{CollectiveScope, Scope, Shape, Uniformity};
use crate::analysis::cfg::{Callee, Cfg, Inst, InstId, Operand};
use aptus_core::requirements::Extents;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{IntPredicate, Opcode, Type, TypeKind};
use std::cell::RefCell;
use std::ops::{BitAnd, BitOr, BitXor};

/// How a launch is divided into work-groups and sub-groups.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub(super) rank: usize,
    pub(super) work_group: Option<Extents>,
    /// A power of two up to 64.
    pub(super) sub_group: u64,
}

impl Geometry {
    /// `None` for any other intrinsic.
    fn id(&self, intrinsic: Intrinsic) -> Option<Bits> {
        Some(match intrinsic {
            Intrinsic::Coordinate(coordinate, axis) => self.along(coordinate, axis),
            Intrinsic::LocalLinearId => self.local_index(),
            Intrinsic::LinearId => (0..self.rank).rev().fold(size(0), |outer, axis| {
                let row = outer.mul(&self.along(Coordinate::GlobalSize, axis));
                row.add(&self.along(Coordinate::GlobalId, axis)).0
            }),
            Intrinsic::SubGroupSize => size(self.sub_group),
            Intrinsic::SubGroupLane => self.local_index().divide(&size(self.sub_group)).1,
            _ => return None,
        })
    }

    fn local_index(&self) -> Bits {
        match self.work_group.and_then(|extents| extents.product()) {
            Some(items) if items <= self.sub_group => Bits::lane(items.next_power_of_two()),
            _ => {
                let first = any_size().mul(&size(self.sub_group));
                first.add(&Bits::lane(self.sub_group)).0
            }
        }
    }

    fn along(&self, coordinate: Coordinate, axis: usize) -> Bits {
        use Coordinate::*;
        let extent = |axis| self.along(LocalSize, axis);
        match coordinate {
            GroupId | GroupCount => any_size(),
            LocalSize => (self.work_group).map_or_else(any_size, |group| size(group.axes()[axis])),
            GlobalSize => any_size().mul(&extent(axis)),
            GlobalId => {
                let first = any_size().mul(&extent(axis));
                first.add(&self.along(LocalId, axis)).0
            }
            LocalId => {
                let row = (0..axis).fold(self.local_index(), |id, axis| id.divide(&extent(axis)).0);
                match axis + 1 == self.rank {
                    true => row,
                    false => row.divide(&extent(axis)).1,
                }
            }
        }
    }
}

fn size(value: u64) -> Bits {
    Bits::constant(value, 64)
}

fn any_size() -> Bits {
    Bits::all(Bit::Uniform, 64)
}

/// The work-items of a sub-group of one size.
pub(super) struct SubGroupScope<'a, 'c> {
    collective: &'a CollectiveScope<'a>,
    cfg: &'a Cfg<'c>,
    geometry: Geometry,
    /// For each instruction that has a [`width`], once the analysis has reached it.
    bits: RefCell<Vec<Option<Bits>>>,
}

impl<'a, 'c> SubGroupScope<'a, 'c> {
    pub(super) fn new(
        collective: &'a CollectiveScope<'a>,
        cfg: &'a Cfg<'c>,
        geometry: Geometry,
    ) -> Self {
        Self {
            collective,
            cfg,
            geometry,
            bits: RefCell::new(vec![None; cfg.insts.len()]),
        }
    }

    /// `None` if the operand has no [`width`], or the analysis has not reached it.
    fn bits_of(&self, operand: Operand) -> Option<Bits> {
        if let Some(id) = operand.inst {
            return self.bits.borrow()[id].clone();
        }
        let width = width(operand.value.ty())?;
        Some(match operand.value.as_u64() {
            Some(value) => Bits::constant(value, width),
            None => Bits::all(Bit::Uniform, width),
        })
    }

    /// `None` if no rule covers the instruction.
    fn evaluate(&self, id: InstId, width: usize, so_far: &Uniformity) -> Option<Bits> {
        let inst = &self.cfg.insts[id];
        let operands = inst.operands.iter().map(|&operand| self.bits_of(operand));
        match inst.callee {
            Callee::Aptus(intrinsic) => self.geometry.id(intrinsic),
            _ if inst.opcode != Opcode::Phi => {
                transfer(inst, &operands.collect::<Option<Vec<_>>>()?, width)
            }
            // Lanes that come by different ways, or at different iterations, bring unrelated values.
            _ if so_far.is_join(inst.block) => None,
            _ => operands.flatten().reduce(|one, other| one.join(&other)),
        }
    }
}

impl Scope for SubGroupScope<'_, '_> {
    fn shape_of(&self, inst: &Inst, operands: &[Shape]) -> Option<Shape> {
        self.collective.shape_of(inst, operands)
    }

    fn refine(&self, id: InstId, shape: Shape, so_far: &Uniformity) -> (Shape, bool) {
        let inst = &self.cfg.insts[id];
        let Some(width) = width(inst.value.ty()) else {
            return (shape, false);
        };
        let mut bits =
            (self.evaluate(id, width, so_far)).unwrap_or_else(|| Bits::all(Bit::Varying, width));
        if shape.is_uniform() {
            bits = bits.assume_uniform();
        }
        let known = &mut self.bits.borrow_mut()[id];
        if let Some(known) = known.as_ref().filter(|_| inst.opcode == Opcode::Phi) {
            bits = known.widen(&bits);
        }
        let shape = match bits.is_uniform() {
            true => Shape::UNIFORM,
            false => shape,
        };
        let has_changed = known.as_ref() != Some(&bits);
        *known = Some(bits);
        (shape, has_changed)
    }
}

/// The bits of an integer, or of the integer and the flag that checked arithmetic returns.
fn width(ty: Type) -> Option<usize> {
    match ty.kind() {
        TypeKind::Int(bits @ ..=64) => Some(bits as usize),
        TypeKind::Struct => match ty.fields().iter().map(|ty| ty.kind()).collect::<Vec<_>>()[..] {
            [TypeKind::Int(bits @ ..=64), TypeKind::Int(1)] => Some(bits as usize + 1),
            _ => None,
        },
        _ => None,
    }
}

/// The bits of an instruction other than a phi, if a rule covers it.
fn transfer(inst: &Inst, operands: &[Bits], width: usize) -> Option<Bits> {
    use Opcode::*;
    use Sign::{Signed, Unsigned};
    Some(match (inst.opcode, operands) {
        (Freeze, [a]) => a.clone(),
        (Trunc | ZExt, [a]) => a.resize(width, Unsigned),
        (SExt, [a]) => a.resize(width, Signed),
        (ExtractValue, [checked]) => match inst.value.indices()[..] {
            [0] => checked.resize(width, Unsigned),
            _ => Bits::all(checked.top(), 1),
        },
        (And, [a, b]) => a.zip(b, Bit::bitand),
        (Or, [a, b]) => a.zip(b, Bit::bitor),
        (Xor, [a, b]) => a.zip(b, Bit::bitxor),
        (Add, [a, b]) => a.add(b).0,
        (Sub, [a, b]) => a.sub(b).0,
        (Mul, [a, b]) => a.mul(b),
        (UDiv, [a, b]) => a.divide(b).0,
        (URem, [a, b]) => a.divide(b).1,
        (Shl, [a, b]) => a.shift_left(b),
        (LShr, [a, b]) => a.shift_right(b, Unsigned),
        (AShr, [a, b]) => a.shift_right(b, Signed),
        (ICmp, [a, b]) => Bits::all(compare(inst.value.int_predicate(), a, b)?, 1),
        (Select, [condition, a, b]) => condition.select(a, b),
        (Call, [a, b]) => intrinsic(inst.llvm_intrinsic()?, a, b)?,
        _ => return None,
    })
}

fn compare(predicate: IntPredicate, a: &Bits, b: &Bits) -> Option<Bit> {
    use IntPredicate::*;
    Some(match predicate {
        Eq => a.equals(b),
        Ult => a.is_less(b, Sign::Unsigned),
        Ugt => b.is_less(a, Sign::Unsigned),
        Slt => a.is_less(b, Sign::Signed),
        Sgt => b.is_less(a, Sign::Signed),
        Ne | Uge | Ule | Sge | Sle => !compare(predicate.negated(), a, b)?,
        _ => return None,
    })
}

fn intrinsic(name: &str, a: &Bits, b: &Bits) -> Option<Bits> {
    let flagged = |(value, flag): (Bits, Bit)| value.with_flag(flag);
    Some(match name {
        "umin" => a.sort(b, Sign::Unsigned).0,
        "umax" => a.sort(b, Sign::Unsigned).1,
        "smin" => a.sort(b, Sign::Signed).0,
        "smax" => a.sort(b, Sign::Signed).1,
        "usub.sat" => a.sort(b, Sign::Unsigned).1.sub(b).0,
        "uadd.with.overflow" => flagged(a.add(b)),
        "usub.with.overflow" => flagged(a.sub(b)),
        "sadd.with.overflow" => a.add(b).0.with_flag(Bit::Varying),
        "ssub.with.overflow" => a.sub(b).0.with_flag(Bit::Varying),
        "umul.with.overflow" | "smul.with.overflow" => a.mul(b).with_flag(Bit::Varying),
        _ => return None,
    })
}
