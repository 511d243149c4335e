//! The pass `expand-integers`: does the arithmetic of integers whose widths OpenCL lacks in *limbs* of 64 bits.
//!
//! OpenCL has integers of 8, 16, 32 and 64 bits, and a `bool` that allows only logic. Rust has `i128`, and the
//! optimiser makes any width from 1 up.
//!
//! It needs scalars, no intrinsics of LLVM, and the divisions and float conversions of integers over 64 bits to have
//! become routines. It guarantees that no reachable instruction has an illegal width, and that none stores a `bool` or
//! does arithmetic on one. It leaves operations such as `x + 0` for the pass that cleans up after it.
//!
//! ```text
//! %s = add i128 %x, %y    =>    %s.0 = add i64 %x.0, %y.0
//!                               %carry = zext (icmp ult i64 %s.0, %x.0) to i64
//!                               %s.1 = add i64 (add i64 %x.1, %y.1), %carry
//! ```

use super::bits::width;
use crate::backend::spirv::builtins::pure;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use crate::ir::blocks::reverse_postorder;
use crate::ir::kernel_function;
use aptus_llvm::IntPredicate::*;
use aptus_llvm::Opcode::{self, *};
use aptus_llvm::{Builder, Module, Type, TypeKind, Value};
use std::collections::HashMap;

/// The least significant limb comes first. The *spare* bits beyond the integer's width are zero, unless noted.
type Limbs<'c> = Vec<Value<'c>>;

fn has_illegal_width(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Int(bits) if ![1, 8, 16, 32, 64].contains(&bits))
}

fn needs_limbs(instruction: Value) -> bool {
    let takes_bool = match instruction.opcode() {
        Some(And | Or | Xor | Select | Phi | Freeze | ZExt | SExt | Trunc) => true,
        Some(FCmp | Call | ExtractValue) => true,
        Some(ICmp) if matches!(instruction.int_predicate(), Eq | Ne) => true,
        Some(ICmp) => width(instruction.operand(0).ty()) != 1,
        // A terminator may branch on one.
        _ => instruction.next_instruction().is_none(),
    };
    let mut values = instruction.operands().into_iter().chain([instruction]);
    values.any(|value| has_illegal_width(value) || !takes_bool && width(value.ty()) == 1)
}

pub(crate) fn expand_integers(module: &mut Module) -> Result<(), Error> {
    let mut this = LimbBuilder {
        b: Builder::at_end(module, kernel_function(module).entry_block()),
        limb: module.context().int(64),
        expanded: HashMap::new(),
    };
    let mut phis = Vec::new();
    let blocks = reverse_postorder(kernel_function(module)).into_iter();
    for it in blocks
        .flat_map(|block| block.instructions())
        .filter(|&it| needs_limbs(it))
    {
        this.b.move_before(it);
        let mut limbs = this.lower(it).ok_or_else(|| unsupported(it))?;
        match it.ty().kind() {
            TypeKind::Void => it.erase(),
            TypeKind::Int(bits) if has_illegal_width(it) => {
                match it.is(Phi) {
                    true => phis.push(it),
                    false => this.clear_spare_bits(&mut limbs, bits),
                }
                this.expanded.insert(it, limbs);
            }
            TypeKind::Int(_) => it.replace(this.b.resize(limbs[0], it.ty())),
            _ => it.replace(limbs[0]),
        }
    }
    for phi in phis {
        for (value, from) in phi.incoming() {
            this.b.move_before(from.last_instruction());
            for (phi, limb) in this.expanded[&phi].iter().zip(this.limbs(value)) {
                phi.add_incoming(limb, from);
            }
        }
    }
    // By now the old instructions are used only by each other, and by blocks that cannot be reached.
    for old in this.expanded.into_keys() {
        old.replace(old.ty().poison());
    }
    Ok(())
}

struct LimbBuilder<'m, 'c> {
    b: Builder<'m, 'c>,
    limb: Type<'c>,
    /// The limbs of each instruction of an illegal width that has been visited.
    expanded: HashMap<Value<'c>, Limbs<'c>>,
}

impl<'c> LimbBuilder<'_, 'c> {
    /// The limbs of the result of `it`, whose spare bits may be set. A float or a pointer is a list of one.
    fn lower(&self, it: Value<'c>) -> Option<Limbs<'c>> {
        let (b, zero) = (&self.b, self.limb.zero());
        let count = width(it.ty()).div_ceil(64) as usize;
        let unsigned = |index| self.limbs(it.operand(index));
        let signed = |index| self.signed(it.operand(index));
        let pairs = |left: Limbs<'c>, right| left.into_iter().zip::<Limbs>(right);
        let opcode = it.opcode()?;
        let is_short = count <= 1 && it.operands().iter().all(|x| width(x.ty()) <= 64);
        Some(match opcode {
            Phi => (0..count).map(|_| b.phi(self.limb)).collect(),
            Freeze => unsigned(0).into_iter().map(|limb| b.freeze(limb)).collect(),
            Select => pairs(unsigned(1), unsigned(2))
                .map(|(x, y)| b.select(it.operand(0), x, y))
                .collect(),
            And | Or | Xor => pairs(unsigned(0), unsigned(1))
                .map(|(x, y)| b.binary(opcode, x, y))
                .collect(),
            Add | Sub => self.add_or_sub(opcode, unsigned(0), &unsigned(1)),
            Mul => self.multiply(&unsigned(0), &unsigned(1)),
            Shl | LShr => self.shift(opcode == Shl, &unsigned(0), zero, unsigned(1)[0]),
            AShr => self.shift(false, &signed(0), self.sign(&signed(0)), unsigned(1)[0]),
            UDiv | URem if is_short => vec![b.binary(opcode, unsigned(0)[0], unsigned(1)[0])],
            SDiv | SRem if is_short => vec![b.binary(opcode, signed(0)[0], signed(1)[0])],
            Trunc | ZExt => resized(unsigned(0), count, zero),
            SExt => resized(signed(0), count, self.sign(&signed(0))),
            UiToFp if is_short => vec![b.cast(opcode, unsigned(0)[0], it.ty())],
            SiToFp if is_short => vec![b.cast(opcode, signed(0)[0], it.ty())],
            FpToUi | FpToSi if is_short => vec![b.cast(opcode, it.operand(0), self.limb)],
            PtrToInt => resized(vec![b.reinterpret(it.operand(0), self.limb)], count, zero),
            IntToPtr => vec![b.reinterpret(unsigned(0)[0], it.ty())],
            ICmp => vec![self.compare(it)],
            Load => {
                let mut limbs = vec![zero; count];
                self.split_access(it, |ty, address, index, shift| {
                    let load = b.load(ty, address);
                    let bits = b.binary(Shl, b.resize(load, self.limb), shift);
                    limbs[index] = b.or(limbs[index], bits);
                    load
                });
                limbs
            }
            Store => {
                let limbs = unsigned(0);
                self.split_access(it, |ty, address, index, shift| {
                    b.store(b.resize(b.lshr(limbs[index], shift), ty), address)
                });
                Vec::new()
            }
            _ => return None,
        })
    }

    fn limbs(&self, value: Value<'c>) -> Limbs<'c> {
        let limb = |start| {
            let shifted = self.b.lshr(value, value.ty().constant(start));
            self.b.resize(shifted, self.limb)
        };
        let starts = (0..width(value.ty())).step_by(64);
        match self.expanded.get(&value) {
            Some(limbs) => limbs.clone(),
            None if !has_illegal_width(value) => vec![self.b.resize(value, self.limb)],
            None if value.is_constant() && !value.is_undefined() => starts.map(limb).collect(),
            // The value is undefined, or comes from a block that cannot be reached.
            None => vec![self.limb.zero(); starts.len()],
        }
    }

    /// The limbs, with the sign in the spare bits.
    fn signed(&self, value: Value<'c>) -> Limbs<'c> {
        let (b, mut limbs) = (&self.b, self.limbs(value));
        let spare = self.limb.constant(width(value.ty()).wrapping_neg() % 64);
        let top = limbs.len() - 1;
        limbs[top] = b.binary(AShr, b.binary(Shl, limbs[top], spare), spare);
        limbs
    }

    /// A limb filled with the sign of limbs that are [`signed`](Self::signed).
    fn sign(&self, limbs: &[Value<'c>]) -> Value<'c> {
        self.b
            .binary(AShr, limbs[limbs.len() - 1], self.limb.constant(63))
    }

    fn clear_spare_bits(&self, limbs: &mut Limbs<'c>, bits: u32) {
        let (top, mask) = (limbs.len() - 1, u64::MAX >> (bits.wrapping_neg() % 64));
        limbs[top] = self.b.and(limbs[top], self.limb.constant(mask));
    }

    fn add_or_sub(&self, opcode: Opcode, mut left: Limbs<'c>, right: &[Value<'c>]) -> Limbs<'c> {
        let (b, mut carry) = (&self.b, self.limb.zero());
        let wraps = if opcode == Add { Ult } else { Ugt };
        for (x, &y) in left.iter_mut().zip(right) {
            let partial = b.binary(opcode, *x, y);
            let whole = b.binary(opcode, partial, carry);
            let wrapped = b.or(b.icmp(wraps, partial, *x), b.icmp(wraps, whole, partial));
            carry = b.resize(wrapped, self.limb);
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
            product = self.add_or_sub(Add, self.add_or_sub(Add, product, &low), &high);
        }
        product
    }

    /// `fill` is the limb that is shifted in at the end.
    fn shift(
        &self,
        to_left: bool,
        limbs: &[Value<'c>],
        fill: Value<'c>,
        amount: Value<'c>,
    ) -> Limbs<'c> {
        let (b, count) = (&self.b, limbs.len() as isize);
        let number = |number: isize| self.limb.constant(number as i64);
        let (whole, bits) = (b.lshr(amount, number(6)), b.and(amount, number(63)));
        let (step, along, against) = match to_left {
            true => (-1, Shl, LShr),
            false => (1, LShr, Shl),
        };
        let limb = |index: isize| *limbs.get(index as usize).unwrap_or(&fill);
        // The limb that ends up at `index`, after the shift by whole limbs.
        let moved = |index: isize| {
            (1..count).fold(limb(index), |other, by| {
                let is_by = b.icmp(Eq, whole, number(by));
                b.select(is_by, limb(index + step * by), other)
            })
        };
        let shifted = |index| {
            // This takes two steps, because a shift by 64 is undefined.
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
        // Only the top limb holds a sign.
        let test = |index| match index + 1 == left.len() {
            true => b.icmp(predicate, left[index], right[index]),
            false => b.icmp(unsigned, left[index], right[index]),
        };
        (1..left.len()).fold(test(0), |lower, index| {
            b.select(b.icmp(Eq, left[index], right[index]), lower, test(index))
        })
    }

    /// Splits a load or a store into accesses of 8, 4, 2 or 1 bytes. `make` gets the type and the
    /// address of each, with the index of its limb and its shift there, and returns the new access.
    fn split_access(
        &self,
        access: Value<'c>,
        mut make: impl FnMut(Type<'c>, Value<'c>, usize, Value<'c>) -> Value<'c>,
    ) {
        let (value, address) = match access.is(Store) {
            true => (access.operand(0), access.operand(1)),
            false => (access, access.operand(0)),
        };
        let (mut start, end) = (0, width(value.ty()).div_ceil(8));
        while start < end {
            let bytes = 1 << (end - start).min(8).ilog2();
            let ty = self.b.context().int(8 * bytes);
            let shift = self.limb.constant(start % 8 * 8);
            let new = make(ty, self.b.offset(address, start), start as usize / 8, shift);
            new.set_alignment(access.alignment().min(bytes));
            new.set_volatile(access.is_volatile());
            start += bytes;
        }
    }
}

fn resized<'c>(mut limbs: Limbs<'c>, count: usize, fill: Value<'c>) -> Limbs<'c> {
    limbs.resize(count, fill);
    limbs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::spirv::legalise::testing::{evaluate, pairs};
    use crate::testing::{after, with_module};

    fn expand(module: &mut Module) {
        expand_integers(module).unwrap();
    }

    fn expand_and_simplify(module: &mut Module) {
        expand(module);
        module.run_passes("function(instsimplify)", None).unwrap();
    }

    #[test]
    fn a_wide_sum_carries_from_limb_to_limb() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %y) {
              %x = load i128, ptr %p, align 16
              %wide = zext i64 %y to i128
              %sum = add i128 %x, %wide
              store i128 %sum, ptr %p, align 16
              ret void
            }";
        insta::assert_snapshot!(after(ir, expand_and_simplify), @r"
        define void @aptus.kernel(ptr %p, i64 %y) {
          %1 = load i64, ptr %p, align 8
          %2 = getelementptr i8, ptr %p, i64 8
          %3 = load i64, ptr %2, align 8
          %4 = add i64 %1, %y
          %5 = icmp ult i64 %4, %1
          %6 = zext i1 %5 to i64
          %7 = add i64 %3, %6
          store i64 %4, ptr %p, align 8
          %8 = getelementptr i8, ptr %p, i64 8
          store i64 %7, ptr %8, align 8
          ret void
        }
        ");
    }

    #[test]
    fn three_bytes_are_read_as_two_and_one() {
        let ir = "define i64 @aptus.kernel(ptr %p) {
              %x = load volatile i24, ptr %p, align 4
              %wide = zext i24 %x to i64
              ret i64 %wide
            }";
        insta::assert_snapshot!(after(ir, expand_and_simplify), @r"
        define i64 @aptus.kernel(ptr %p) {
          %1 = load volatile i16, ptr %p, align 2
          %2 = zext i16 %1 to i64
          %3 = getelementptr i8, ptr %p, i64 2
          %4 = load volatile i8, ptr %3, align 1
          %5 = zext i8 %4 to i64
          %6 = shl i64 %5, 16
          %7 = or i64 %2, %6
          %8 = and i64 %7, 16777215
          ret i64 %8
        }
        ");
    }

    #[test]
    fn legal_widths_and_logic_on_bools_are_left_alone() {
        let ir = "define i16 @aptus.kernel(i16 %x, i1 %a, i1 %b) {
              %both = and i1 %a, %b
              %one = zext i1 %both to i16
              %sum = add i16 %x, %one
              ret i16 %sum
            }";
        assert_eq!(after(ir, expand), after(ir, |_| ()));
    }

    #[test]
    fn a_wide_division_is_refused() {
        let ir = "define void @aptus.kernel(ptr %p) {
              %x = load i128, ptr %p
              %quotient = udiv i128 %x, 3
              ret void
            }";
        insta::assert_snapshot!(with_module(ir, expand_integers).unwrap_err(), @r"the kernel has an operation on an integer of 128 bits, which cannot be translated to SPIR-V");
    }

    #[test]
    fn wide_arithmetic_agrees_with_rust() {
        type Operation = fn(i128, i128) -> i128;
        let values = [0, 1, -1, i128::MIN, u64::MAX.into(), 0x1234_5678_9abc << 40];
        let amounts = [0, 1, 63, 64, 65, 127];
        let operations: [(_, Operation, _); 5] = [
            ("add", i128::wrapping_add, values),
            ("sub", i128::wrapping_sub, values),
            ("shl", |x, y| x << y, amounts),
            ("lshr", |x, y| (x as u128 >> y) as i128, amounts),
            ("ashr", |x, y| x >> y, amounts),
        ];
        for (name, operation, seconds) in operations {
            for x in values {
                let found = evaluate(
                    expand,
                    "i128",
                    &seconds.map(|y| format!("{name} i128 {x}, {y}")),
                );
                let limbs = |y| [0, 64].map(|shift| (operation(x, y) >> shift) as u64);
                assert_eq!(found, seconds.map(limbs).concat(), "{name} {x}");
            }
        }
        for (x, y) in pairs(&values) {
            let tests = ["slt", "ult", "eq"].map(|name| format!("icmp {name} i128 {x}, {y}"));
            let expected = [x < y, (x as u128) < y as u128, x == y].map(u64::from);
            assert_eq!(evaluate(expand, "i1", &tests), expected, "{x} {y}");
        }
    }
}
