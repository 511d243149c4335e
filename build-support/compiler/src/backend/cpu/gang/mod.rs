//! Emits a kernel for a *gang*: several packs of work-items, each pack in the lanes of a vector.
//!
//! A linear value is held as scalar bases, and a varying one as a vector for each pack. A block runs
//! only if some lane is at it, so what is uniform needs no mask.

mod arithmetic;
mod atomics;
mod checks;
mod collective;
mod control;
mod form;
mod lane_by_lane;
mod layout;
mod masks;
mod memory;
mod narrow;
mod slots;

pub(super) use arithmetic::has_vector_form;
pub(super) use form::{Form, Gang};
pub(super) use layout::{Layout, butterfly, layout};
pub(super) use memory::MARGIN;

use super::Source;
use super::frame::{Frame, Variable};
use super::guess::only_checks;
use super::prepare::{LANE, LANES, RECALL};
use super::tallies::Tally;
use crate::analysis::cfg::{BlockId, Callee, Cfg, Inst, InstId, Operand};
use crate::analysis::provenance::LANE_MEMORY;
use crate::analysis::uniformity::{Linear, Shape, Uniformity};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{BasicBlock, Opcode, Type, TypeKind, Value};
use slots::Slots;

/// What the entry point tells a gang.
pub(super) struct Place<'c> {
    pub(super) arguments: Vec<Value<'c>>,
    /// The first lane's ids, and the sizes. A later entry hides an earlier one.
    pub(super) inputs: Vec<(Intrinsic, Value<'c>)>,
    pub(super) carried: Vec<Carried<'c>>,
    pub(super) tallies: Vec<Tally<'c>>,
    pub(super) next_phase: Variable<'c>,
    /// Private memory.
    pub(super) memory: Value<'c>,
    /// Somewhere for an idle pack to load from.
    pub(super) readable: Value<'c>,
}

/// A value that a work-group takes from phase to phase. Every gang gives it the same new value.
pub(super) struct Carried<'c> {
    pub(super) before: Value<'c>,
    pub(super) after: Variable<'c>,
}

/// A value for each pack, or one base that the others follow from.
type Packs<'c> = Vec<Value<'c>>;

struct Emitter<'a, 'm, 'c> {
    source: &'a Source<'m, 'c>,
    cfg: &'a Cfg<'c>,
    form: &'a Form,
    analysis: &'a Uniformity,
    gang: Gang,
    place: &'a Place<'c>,
    /// The work-items from the first lane on, of which a partial gang takes as many as it can.
    left: Value<'c>,
    /// Where the gang goes when a guess is wrong.
    retry: Option<BasicBlock<'c>>,
    b: &'a Frame<'m, 'c>,
    slots: Slots<'c>,
    values: Vec<Packs<'c>>,
    /// The block being emitted, and the lanes that are at it.
    block: BlockId,
    mask: Packs<'c>,
}

/// Emits a phase where `b` is, and leaves `b` after it.
pub(super) fn emit<'m, 'c>(
    source: &Source<'m, 'c>,
    b: &Frame<'m, 'c>,
    form: &Form,
    place: &Place<'c>,
    left: Value<'c>,
    retry: Option<BasicBlock<'c>>,
) {
    let mut emitter = Emitter {
        source,
        cfg: &source.cfg,
        form,
        analysis: &form.analysis,
        gang: form.gang,
        place,
        left,
        retry,
        b,
        slots: Slots::default(),
        values: vec![Vec::new(); source.cfg.insts.len()],
        block: 0,
        mask: Vec::new(),
    };
    emitter.reserve_slots();
    emitter.blocks();
}

impl<'c> Emitter<'_, '_, 'c> {
    fn inst(&mut self, id: InstId) {
        let (inst, shape) = (&self.cfg.insts[id], self.analysis.inst_shape(id));
        if self.analysis.is_speculated(id) {
            self.confirm_guess(id);
        }
        self.values[id] = if let Some(base) = self.input(inst) {
            vec![base]
        } else if inst.opcode == Opcode::Phi {
            self.read_phi(id)
        } else if let Some(value) = self.collective(inst, shape) {
            value
        } else if shape == Shape::Varying
            && inst.opcode == Opcode::ICmp
            && only_checks(self.cfg, id)
        {
            // The check may do without it.
            Vec::new()
        } else if shape.is_uniform()
            && inst
                .operands
                .iter()
                .all(|&operand| self.shape(operand).is_uniform())
        {
            vec![self.once(inst)]
        } else if let Some(position) = inst.address_index() {
            self.access(id, position, shape)
        } else if let Shape::Linear(linear) = shape {
            self.on_bases(inst, linear)
        } else {
            self.on_vectors(inst)
        };
    }

    /// The first lane's answer to a question about the launch.
    fn input(&self, inst: &Inst<'c>) -> Option<Value<'c>> {
        match &inst.callee {
            Callee::Aptus(Intrinsic::SubGroupLane) => Some(self.b.size(0)),
            Callee::Aptus(wanted) => Some(
                self.place
                    .inputs
                    .iter()
                    .rfind(|input| input.0 == *wanted)?
                    .1,
            ),
            Callee::Other(name) if name == LANE => Some(self.b.size(0)),
            Callee::Other(name) if name == LANES => Some(self.b.size(self.gang.lanes())),
            Callee::Other(name) if name == LANE_MEMORY => Some(self.place.memory),
            Callee::Other(name) => {
                Some(self.place.carried[name.strip_prefix(RECALL)?.parse::<usize>().ok()?].before)
            }
            _ => None,
        }
    }

    /// Does a uniform instruction once for the gang.
    fn once(&self, inst: &Inst<'c>) -> Value<'c> {
        let operands: Vec<_> = inst
            .operands
            .iter()
            .map(|&operand| self.base(operand, 0))
            .collect();
        let folded = (inst.callee == Callee::None
            && operands.iter().all(|operand| operand.is_constant()))
        .then(|| self.rebuild(inst, &operands, inst.value.ty()));
        folded
            .flatten()
            .unwrap_or_else(|| self.scalar(inst, &operands))
    }

    fn shape(&self, operand: Operand<'c>) -> Shape {
        self.analysis.shape(operand)
    }

    fn packs(&self) -> std::ops::Range<usize> {
        0..self.gang.packs as usize
    }

    fn wide(&self, ty: Type<'c>) -> Type<'c> {
        ty.vector(self.gang.width)
    }

    /// How many values stand for one of this shape.
    fn held_as(&self, shape: Shape) -> usize {
        match shape {
            Shape::Linear(Linear { pack: Some(_), .. }) => 1,
            _ => self.gang.packs as usize,
        }
    }

    /// One of the values that stand for `operand`.
    fn held(&self, operand: Operand<'c>, index: usize) -> Value<'c> {
        match operand.inst {
            Some(id) => self.values[id][index],
            None if operand.value.is_argument() => {
                self.place.arguments[operand.value.argument_index()]
            }
            None => operand.value,
        }
    }

    /// `value` plus a number, or plus a vector of them. A pointer counts bytes.
    fn shifted(&self, value: Value<'c>, by: impl FnOnce(Type<'c>) -> Value<'c>) -> Value<'c> {
        let is_pointer = matches!(value.ty().kind(), TypeKind::Pointer { .. });
        let by = by(if is_pointer {
            self.b.context().int(64)
        } else {
            value.ty()
        });
        match by.ty().kind() {
            _ if by == by.ty().zero() && by.ty() == by.ty().scalar() => value,
            _ if is_pointer => self.b.advance(value, by),
            TypeKind::Vector(_, lanes) => self.b.add(self.b.splat(value, lanes), by),
            _ => self.b.add(value, by),
        }
    }

    /// The first lane of a pack of a linear operand.
    fn base(&self, operand: Operand<'c>, pack: usize) -> Value<'c> {
        match self
            .shape(operand)
            .linear()
            .expect("only a linear value has bases")
            .pack
        {
            None => self.held(operand, pack),
            Some(inst) if inst == 0 || pack == 0 => self.held(operand, 0),
            Some(inst) => self.shifted(self.held(operand, 0), |ty| {
                ty.constant(inst.wrapping_mul(pack as i64))
            }),
        }
    }

    fn vectors(&self, operand: Operand<'c>) -> Packs<'c> {
        let Shape::Linear(Linear {
            lane, pack: inst, ..
        }) = self.shape(operand)
        else {
            return match operand.inst {
                Some(id) if self.values[id].is_empty() => self.on_vectors(&self.cfg.insts[id]),
                _ => self.packs().map(|pack| self.held(operand, pack)).collect(),
            };
        };
        let width = self.gang.width;
        let spread = |base, first: i64| match (lane, first) {
            (0, 0) => self.b.splat(base, width),
            _ => self.shifted(base, |ty| {
                let offsets = (0..width)
                    .map(|index| ty.constant(first.wrapping_add(lane.wrapping_mul(index.into()))));
                Value::vector(&offsets.collect::<Vec<_>>())
            }),
        };
        match inst {
            Some(0) => vec![spread(self.held(operand, 0), 0); self.gang.packs as usize],
            Some(inst) => self
                .packs()
                .map(|pack| spread(self.held(operand, 0), inst.wrapping_mul(pack as i64)))
                .collect(),
            None => self
                .packs()
                .map(|pack| spread(self.held(operand, pack), 0))
                .collect(),
        }
    }

    /// `operand` as a value of a shape that is no better than its own.
    fn held_like(&self, operand: Operand<'c>, shape: Shape) -> Packs<'c> {
        match shape {
            Shape::Varying => self.vectors(operand),
            _ => (0..self.held_as(shape))
                .map(|pack| self.base(operand, pack))
                .collect(),
        }
    }
}
