//! Does the arithmetic of `bool`, and of integers of widths that OpenCL lacks, in 64-bit limbs.

use super::bits::width;
use crate::backend::spirv::builtins::pure;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use crate::ir::blocks::reverse_postorder;
use aptus_llvm::Opcode::{self, *};
use aptus_llvm::{Builder, Function, IntPredicate, Module, Type, TypeKind, Value};
use std::collections::HashMap;

/// The least significant comes first. Bits beyond the integer's width are zero, unless said otherwise.
type Limbs<'c> = Vec<Value<'c>>;

fn is_odd(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Int(bits) if ![1, 8, 16, 32, 64].contains(&bits))
}

fn needs_limbs(instruction: Value) -> bool {
    let values = || instruction.operands().into_iter().chain([instruction]);
    let is_logic = match instruction.opcode() {
        Some(
            And | Or | Xor | Select | Phi | Freeze | ZExt | SExt | Trunc | FCmp | Call
            | ExtractValue,
        ) => true,
        Some(ICmp) => {
            width(instruction.operand(0).ty()) != 1
                || matches!(
                    instruction.int_predicate(),
                    IntPredicate::Eq | IntPredicate::Ne
                )
        }
        _ => instruction.next_instruction().is_none(),
    };
    values().any(|value| is_odd(value) || !is_logic && width(value.ty()) == 1)
}

/// The old instructions are left for dead-code elimination.
pub(super) fn split<'c>(module: &Module<'c>, function: Function<'c>) -> Result<(), Error> {
    let (mut known, mut phis) = (HashMap::new(), Vec::new());
    let instructions = reverse_postorder(function)
        .into_iter()
        .flat_map(|block| block.instructions());
    for instruction in instructions.filter(|&it| needs_limbs(it)) {
        let at = At::new(module, instruction, &known);
        let Some(limbs) = at.lower(instruction) else {
            return Err(unsupported(instruction));
        };
        match instruction.ty().kind() {
            TypeKind::Void => instruction.erase(),
            TypeKind::Int(bits) if is_odd(instruction) => {
                phis.extend(instruction.is(Phi).then_some(instruction));
                let limbs = if instruction.is(Phi) {
                    limbs
                } else {
                    at.wrap(limbs, bits)
                };
                drop(at);
                known.insert(instruction, limbs);
            }
            TypeKind::Int(_) => instruction.replace_uses(at.b.resize(limbs[0], instruction.ty())),
            _ => instruction.replace_uses(limbs[0]),
        }
    }
    for phi in phis {
        for (value, from) in phi.incoming() {
            let incoming = At::new(module, from.last_instruction(), &known).limbs(value);
            (known[&phi].iter().zip(incoming)).for_each(|(phi, limb)| phi.add_incoming(limb, from));
        }
    }
    Ok(())
}

/// A place to compute at.
struct At<'a, 'c> {
    b: Builder<'a, 'c>,
    limb: Type<'c>,
    known: &'a HashMap<Value<'c>, Limbs<'c>>,
}

impl<'a, 'c> At<'a, 'c> {
    fn new(
        module: &'a Module<'c>,
        instruction: Value<'c>,
        known: &'a HashMap<Value<'c>, Limbs<'c>>,
    ) -> Self {
        Self {
            b: Builder::before(module, instruction),
            limb: module.context().int(64),
            known,
        }
    }

    /// The result, whose spare bits may be set. One that is no integer stands alone in the list.
    fn lower(&self, it: Value<'c>) -> Option<Limbs<'c>> {
        let (b, count) = (&self.b, width(it.ty()).div_ceil(64) as usize);
        let unsigned = |index| self.limbs(it.operand(index));
        let signed = |index| self.signed(it.operand(index));
        let pairs = |left: Limbs<'c>, right| left.into_iter().zip::<Limbs>(right);
        let opcode = it.opcode()?;
        let is_short = it
            .operands()
            .iter()
            .all(|operand| width(operand.ty()) <= 64)
            && count <= 1;
        Some(match opcode {
            Phi => (0..count).map(|_| b.phi(self.limb)).collect(),
            Freeze => unsigned(0).into_iter().map(|limb| b.freeze(limb)).collect(),
            Select => pairs(unsigned(1), unsigned(2))
                .map(|(x, y)| b.select(it.operand(0), x, y))
                .collect(),
            And | Or | Xor => pairs(unsigned(0), unsigned(1))
                .map(|(x, y)| b.binary(opcode, x, y))
                .collect(),
            Add | Sub => self.carry(opcode, unsigned(0), &unsigned(1)),
            Mul => self.multiply(&unsigned(0), &unsigned(1)),
            Shl | LShr => self.shift(
                opcode == Shl,
                &unsigned(0),
                self.limb.zero(),
                unsigned(1)[0],
            ),
            AShr => self.shift(false, &signed(0), self.sign(&signed(0)), unsigned(1)[0]),
            UDiv | URem if is_short => vec![b.binary(opcode, unsigned(0)[0], unsigned(1)[0])],
            SDiv | SRem if is_short => vec![b.binary(opcode, signed(0)[0], signed(1)[0])],
            Trunc | ZExt => resized(unsigned(0), count, self.limb.zero()),
            SExt => resized(signed(0), count, self.sign(&signed(0))),
            UiToFp if is_short => vec![b.cast(opcode, unsigned(0)[0], it.ty())],
            SiToFp if is_short => vec![b.cast(opcode, signed(0)[0], it.ty())],
            FpToUi | FpToSi if is_short => vec![b.cast(opcode, it.operand(0), self.limb)],
            PtrToInt => resized(
                vec![b.reinterpret(it.operand(0), self.limb)],
                count,
                self.limb.zero(),
            ),
            IntToPtr => vec![b.reinterpret(unsigned(0)[0], it.ty())],
            ICmp => vec![self.compare(it)],
            Load => {
                let mut limbs = vec![self.limb.zero(); count];
                self.for_each_part(it, it.ty(), it.operand(0), |ty, address, limb, shift| {
                    let load = b.load(ty, address);
                    limbs[limb] =
                        b.or(limbs[limb], b.binary(Shl, b.resize(load, self.limb), shift));
                    load
                });
                limbs
            }
            Store => {
                let limbs = unsigned(0);
                self.for_each_part(
                    it,
                    it.operand(0).ty(),
                    it.operand(1),
                    |ty, address, limb, shift| {
                        b.store(b.resize(b.binary(LShr, limbs[limb], shift), ty), address)
                    },
                );
                Vec::new()
            }
            _ => return None,
        })
    }

    fn limbs(&self, value: Value<'c>) -> Limbs<'c> {
        let (b, ty) = (&self.b, value.ty());
        let starts = (0..width(ty)).step_by(64);
        match self.known.get(&value) {
            Some(limbs) => limbs.clone(),
            None if !is_odd(value) => vec![b.resize(value, self.limb)],
            // What is neither known nor constant comes from a block that cannot be reached.
            None if value.is_undefined() || !value.is_constant() => {
                starts.map(|_| self.limb.zero()).collect()
            }
            None => (starts
                .map(|start| b.resize(b.binary(LShr, value, ty.constant(start)), self.limb)))
            .collect(),
        }
    }

    /// The limbs, with the sign in the spare bits.
    fn signed(&self, value: Value<'c>) -> Limbs<'c> {
        let (mut limbs, spare) = (
            self.limbs(value),
            self.limb.constant(width(value.ty()).wrapping_neg() % 64),
        );
        let top = limbs.len() - 1;
        limbs[top] = self
            .b
            .binary(AShr, self.b.binary(Shl, limbs[top], spare), spare);
        limbs
    }

    /// A limb filled with the sign of limbs that are [`signed`](Self::signed).
    fn sign(&self, limbs: &[Value<'c>]) -> Value<'c> {
        self.b
            .binary(AShr, limbs[limbs.len() - 1], self.limb.constant(63))
    }

    fn wrap(&self, mut limbs: Limbs<'c>, bits: u32) -> Limbs<'c> {
        let (top, mask) = (limbs.len() - 1, u64::MAX >> (bits.wrapping_neg() % 64));
        limbs[top] = self.b.and(limbs[top], self.limb.constant(mask));
        limbs
    }

    /// Adds or subtracts.
    fn carry(&self, opcode: Opcode, mut left: Limbs<'c>, right: &[Value<'c>]) -> Limbs<'c> {
        let (b, mut carry) = (&self.b, self.limb.zero());
        let wraps = if opcode == Add {
            IntPredicate::Ult
        } else {
            IntPredicate::Ugt
        };
        for (x, &y) in left.iter_mut().zip(right) {
            let partial = b.binary(opcode, *x, y);
            let whole = b.binary(opcode, partial, carry);
            carry = b.resize(
                b.or(b.icmp(wraps, partial, *x), b.icmp(wraps, whole, partial)),
                self.limb,
            );
            *x = whole;
        }
        left
    }

    fn multiply(&self, left: &[Value<'c>], right: &[Value<'c>]) -> Limbs<'c> {
        let (b, zero, count) = (&self.b, self.limb.zero(), left.len());
        let mut product = vec![zero; count];
        for (place, &x) in left.iter().enumerate().filter(|(_, x)| !x.is_zero()) {
            let (mut low, mut high) = (vec![zero; 2 * count], vec![zero; 2 * count]);
            for (other, &y) in right.iter().enumerate().filter(|(_, y)| !y.is_zero()) {
                low[place + other] = b.mul(x, y);
                high[place + other + 1] = pure(b, "mul_hi", self.limb, &[x, y]);
            }
            product = self.carry(Add, self.carry(Add, product, &low), &high);
        }
        product
    }

    /// `fill` is what comes in.
    fn shift(
        &self,
        to_left: bool,
        limbs: &[Value<'c>],
        fill: Value<'c>,
        amount: Value<'c>,
    ) -> Limbs<'c> {
        let (b, number, count) = (
            &self.b,
            |number: isize| self.limb.constant(number as i64),
            limbs.len() as isize,
        );
        let (whole, bits) = (b.binary(LShr, amount, number(6)), b.and(amount, number(63)));
        let (step, along, against) = if to_left {
            (-1, Shl, LShr)
        } else {
            (1, LShr, Shl)
        };
        let limb = |index: isize| *limbs.get(index as usize).unwrap_or(&fill);
        let moved = |index: isize| {
            (1..count).fold(limb(index), |other, by| {
                b.select(
                    b.icmp(IntPredicate::Eq, whole, number(by)),
                    limb(index + step * by),
                    other,
                )
            })
        };
        let shifted = |index| {
            // In two steps, because a shift by 64 is undefined.
            let entering = b.binary(against, moved(index + step), number(1));
            b.or(
                b.binary(along, moved(index), bits),
                b.binary(against, entering, b.sub(number(63), bits)),
            )
        };
        (0..count).map(shifted).collect()
    }

    /// The most significant limbs that differ decide.
    fn compare(&self, it: Value<'c>) -> Value<'c> {
        use IntPredicate::*;
        let (b, predicate) = (&self.b, it.int_predicate());
        let unsigned = match predicate {
            Sgt => Ugt,
            Sge => Uge,
            Slt => Ult,
            Sle => Ule,
            other => other,
        };
        let [left, right] = [0, 1].map(|index| match unsigned == predicate {
            true => self.limbs(it.operand(index)),
            false => self.signed(it.operand(index)),
        });
        let test = |index| {
            b.icmp(
                if index + 1 == left.len() {
                    predicate
                } else {
                    unsigned
                },
                left[index],
                right[index],
            )
        };
        (1..left.len()).fold(test(0), |lower, index| {
            b.select(b.icmp(Eq, left[index], right[index]), lower, test(index))
        })
    }

    /// Cuts an `access` of `ty` into parts of whole powers of two bytes. `make` gets the type and the
    /// address of each, its limb and its shift there, and returns the load or store.
    fn for_each_part(
        &self,
        access: Value<'c>,
        ty: Type<'c>,
        address: Value<'c>,
        mut make: impl FnMut(Type<'c>, Value<'c>, usize, Value<'c>) -> Value<'c>,
    ) {
        let (mut start, end) = (0, width(ty).div_ceil(8));
        while start < end {
            let bytes = 1 << (end - start).min(8).ilog2();
            let (ty, shift) = (
                self.b.context().int(8 * bytes),
                self.limb.constant(start % 8 * 8),
            );
            let part = make(ty, self.b.offset(address, start), start as usize / 8, shift);
            part.set_alignment(access.alignment().min(bytes));
            part.set_volatile(access.is_volatile());
            start += bytes;
        }
        // Otherwise it would never count as dead.
        access.set_volatile(false);
    }
}

fn resized<'c>(mut limbs: Limbs<'c>, count: usize, fill: Value<'c>) -> Limbs<'c> {
    limbs.resize(count, fill);
    limbs
}
