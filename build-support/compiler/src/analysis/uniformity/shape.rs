//! How a value differs between work-items that run side by side, and what each operation does to that.
//!
//! The work-items form *packs* of equally many *lanes*. On a CPU a pack fills one vector, and other scopes have one pack.
//! A value is uniform, linear in the lane, or varying. Linear addresses are what lets a vector load replace a gather.
//!
//! | value, in packs of 8 | stride of lanes | stride of packs | low zero bits of each base |
//! |---|---|---|---|
//! | `id` | 1 | 8 | 3 |
//! | `id * 4` | 4 | 32 | 5 |
//! | `id / 8` | 0 | unknown | 0 |

use crate::analysis::cfg::Inst;
use crate::ir::gep::gep_steps;
use aptus_llvm::{Module, Opcode, Type, TypeKind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Linear(Linear),
    Varying,
}

/// A value that follows from its pack's *base*, the value in lane 0. The arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Linear {
    /// What each lane adds to the one before.
    pub(crate) lane: i64,
    /// What each base adds to the one before, if that is a constant.
    pub(crate) pack: Option<i64>,
    /// How many low bits of every base are 0.
    pub(crate) zeros: u32,
}

impl Shape {
    pub(crate) const UNIFORM: Self = Self::Linear(Linear::UNIFORM);
    /// One value for each pack.
    pub(crate) const PER_PACK: Self = Self::Linear(Linear {
        pack: None,
        ..Linear::UNIFORM
    });

    pub(crate) fn of_constant(value: Value) -> Self {
        let zeros = value.as_u64().map_or(0, u64::trailing_zeros);
        Self::Linear(Linear {
            zeros,
            ..Linear::UNIFORM
        })
    }

    pub(crate) fn linear(self) -> Option<Linear> {
        match self {
            Self::Linear(linear) => Some(linear),
            Self::Varying => None,
        }
    }

    pub(crate) fn is_uniform(self) -> bool {
        matches!(self, Self::Linear(it) if it.lane == 0 && it.pack == Some(0))
    }

    /// Whether the lanes of each pack agree.
    pub(crate) fn is_per_pack(self) -> bool {
        matches!(self, Self::Linear(Linear { lane: 0, .. }))
    }

    /// The shape of a value that is one or the other in all work-items.
    pub(crate) fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Linear(one), Self::Linear(other)) if one.lane == other.lane => {
                Self::Linear(Linear {
                    lane: one.lane,
                    pack: one.pack.filter(|_| one.pack == other.pack),
                    zeros: one.zeros.min(other.zeros),
                })
            }
            _ => Self::Varying,
        }
    }
}

impl Linear {
    pub(crate) const UNIFORM: Self = Self {
        lane: 0,
        pack: Some(0),
        zeros: 0,
    };

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            lane: self.lane.wrapping_add(other.lane),
            pack: self.pack.zip(other.pack).map(|(a, b)| a.wrapping_add(b)),
            zeros: self.zeros.min(other.zeros),
        }
    }

    pub(crate) fn times(self, factor: i64) -> Self {
        Self {
            lane: self.lane.wrapping_mul(factor),
            pack: self.pack.map(|pack| pack.wrapping_mul(factor)),
            zeros: (self.zeros + factor.trailing_zeros()).min(64),
        }
    }

    /// The low bits that tell lanes apart, if the base leaves them free. No lane carries out of them.
    pub(crate) fn lane_bits(self, width: u32) -> Option<u32> {
        let span = u64::try_from(self.lane)
            .ok()?
            .checked_mul(u64::from(width - 1))?;
        Some(64 - span.leading_zeros()).filter(|&bits| bits <= self.zeros && bits < 63)
    }

    fn wrapped(self, bits: u32) -> Self {
        let wrap = |stride: i64| stride << (64 - bits) >> (64 - bits);
        Self {
            lane: wrap(self.lane),
            pack: self.pack.map(wrap),
            zeros: self.zeros,
        }
    }
}

/// The width of the types that can have strides.
fn stride_bits(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Int(bits @ 8..=64) => Some(bits),
        TypeKind::Pointer { .. } => Some(64),
        _ => None,
    }
}

/// The shape of an instruction other than a phi, in packs of `width` lanes.
pub(super) fn transfer<'c>(
    module: &Module<'c>,
    inst: &Inst<'c>,
    operands: &[Shape],
    width: u32,
) -> Shape {
    if matches!(inst.opcode, Opcode::AtomicRmw | Opcode::CmpXchg)
        || operands.contains(&Shape::Varying)
    {
        return Shape::Varying;
    }
    let linear: Vec<_> = operands.iter().filter_map(|shape| shape.linear()).collect();
    let uniform = operands.iter().all(|shape| shape.is_uniform());
    if let Some(bits) = stride_bits(inst.value.ty())
        && let Some(mut result) = strided(module, inst, &linear, width)
    {
        if uniform {
            result.pack = Some(0);
        }
        return Shape::Linear(result.wrapped(bits));
    }
    if uniform {
        Shape::UNIFORM
    } else if inst.opcode.is_division() && !divides_safely(inst, operands[1]) {
        Shape::Varying
    } else if operands.iter().all(|shape| shape.is_per_pack()) {
        Shape::PER_PACK
    } else {
        Shape::Varying
    }
}

/// Whether a division cannot trap in inactive lanes, given that it does not in some active one.
fn divides_safely(inst: &Inst, divisor: Shape) -> bool {
    match inst.opcode {
        Opcode::UDiv | Opcode::URem => divisor.is_uniform(),
        _ => inst.operands[1].value.as_i64().is_some_and(|it| it != -1),
    }
}

/// The strides of an instruction whose operands are all linear, if a rule covers it.
fn strided<'c>(
    module: &Module<'c>,
    inst: &Inst<'c>,
    operands: &[Linear],
    width: u32,
) -> Option<Linear> {
    let left = *operands.first()?;
    let constant = || inst.operands.get(1)?.value.as_i64();
    let in_packs = |lane, zeros| Linear {
        lane,
        pack: None,
        zeros,
    };
    let same_in_pack = |zeros| in_packs(0, zeros);
    let same_lanes = |zeros| in_packs(left.lane, zeros);
    match inst.opcode {
        Opcode::Add => Some(left.plus(operands[1])),
        Opcode::Or if inst.value.is_disjoint_or() => Some(left.plus(operands[1])),
        Opcode::Sub => Some(left.plus(operands[1].times(-1))),
        Opcode::Xor if constant() == Some(-1) => Some(Linear {
            zeros: 0,
            ..left.times(-1)
        }),
        Opcode::Mul => Some(left.times(constant()?)),
        Opcode::Shl => Some(left.times(1i64.checked_shl(u32::try_from(constant()?).ok()?)?)),
        Opcode::Freeze => Some(Linear { zeros: 0, ..left }),
        Opcode::Trunc | Opcode::PtrToInt => stride_bits(inst.operands[0].value.ty()).map(|_| left),
        Opcode::IntToPtr => (stride_bits(inst.operands[0].value.ty()) == Some(64)).then_some(left),
        Opcode::Gep => {
            let steps = gep_steps(module, inst.value);
            let mut indices = steps.into_iter().zip(&operands[1..]);
            let start = Linear { zeros: 0, ..left };
            indices.try_fold(start, |sum, ((count, size), &index)| {
                let extends = stride_bits(count.ty()) != Some(64);
                (!extends || Shape::Linear(index).is_uniform())
                    .then(|| sum.plus(index.times(size as i64)))
            })
        }
        Opcode::Select if left.lane == 0 => {
            let arms = Shape::Linear(operands[1])
                .join(Shape::Linear(operands[2]))
                .linear()?;
            let pack = arms.pack.filter(|_| left.pack == Some(0));
            Some(Linear { pack, ..arms })
        }
        Opcode::ZExt | Opcode::SExt => {
            let from = stride_bits(inst.operands[0].value.ty())?;
            (left.lane_bits(width)? < from).then(|| same_lanes(left.zeros))
        }
        Opcode::And | Opcode::Or | Opcode::Xor => {
            let (constant, bits) = (constant()?, left.lane_bits(width)?);
            let (low, kept) = ((1 << bits) - 1, left.zeros.min(constant.trailing_zeros()));
            match inst.opcode {
                Opcode::And if constant & low == 0 => {
                    Some(same_in_pack(left.zeros.max(constant.trailing_zeros())))
                }
                // Packs are alike if they differ only in bits that the mask clears.
                Opcode::And => (constant & low == low).then(|| Linear {
                    pack: left
                        .pack
                        .filter(|step| step.trailing_zeros() + constant.leading_zeros() >= 64)
                        .map(|_| 0),
                    ..left
                }),
                _ => (constant & low == 0).then(|| same_lanes(kept)),
            }
        }
        Opcode::LShr | Opcode::AShr => {
            let shift = u32::try_from(constant()?).ok()?;
            (shift >= left.lane_bits(width)?)
                .then(|| same_in_pack(left.zeros.saturating_sub(shift)))
        }
        Opcode::UDiv | Opcode::URem => {
            let zeros = constant().filter(|&divisor| divisor != 0)?.trailing_zeros();
            (zeros >= left.lane_bits(width)?).then(|| match inst.opcode {
                Opcode::UDiv => same_in_pack(0),
                _ => same_lanes(left.zeros.min(zeros)),
            })
        }
        _ => None,
    }
}
