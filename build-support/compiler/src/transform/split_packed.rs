//! Splits an integer that only holds the fields of a small struct or array into pieces that suit a lane.
//!
//! rustc passes `[u8; 3]` as an `i24`, which no device can load, and two floats as an `i64`, which takes twice the lanes and must
//! be taken apart at each use. A `usize` of which only the low half is ever wanted is split too, and its high half then dies.
//!
//! ```text
//! %z = load i64, ptr %p, align 4                %re = load i32, ptr %p, align 4
//! %re = trunc %z to i32                  =>     %im = load i32, ptr %p + 4, align 4
//! %im = trunc (lshr %z, 32) to i32
//! ```
//!
//! A load or store that is aligned to its whole size stays whole, since a GPU makes it in one access. Integers of 16 and 32 bits
//! fit a lane and stay whole too. The pieces are joined for the users that remain, so `instcombine` must follow.

use aptus_llvm::{Builder, Module, Opcode, Type, TypeKind, Value};
use std::collections::{HashMap, HashSet};

/// The width of the pieces, if `ty` may be split.
fn piece_bits(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Int(bits @ 24..=256) if bits % 8 == 0 && bits != 32 => {
            Some(1 << bits.trailing_zeros().min(5))
        }
        _ => None,
    }
}

fn is_odd(ty: Type) -> bool {
    ty.bits().is_some_and(|bits| !bits.is_power_of_two())
}

/// Whether a load or a store of `ty` is no single access on a device.
fn is_loose(access: Value, ty: Type) -> bool {
    let is_aligned = !is_odd(ty) && Some(8 * access.alignment()) >= ty.bits();
    !is_aligned && !access.is_volatile() && !access.is_atomic_access()
}

pub(crate) fn split_packed(module: &Module) {
    let instructions = module.instructions();
    let chosen = choose(&instructions);
    let mut splitter = Splitter {
        module,
        pieces: HashMap::new(),
    };
    let chosen = Vec::from_iter(
        instructions
            .iter()
            .copied()
            .filter(|it| chosen.contains(it)),
    );
    chosen.iter().for_each(|&value| splitter.define(value));
    chosen.iter().for_each(|&value| splitter.connect(value));
    for &store in instructions.iter().filter(|it| it.is(Opcode::Store)) {
        let (value, ty) = (store.operand(0), store.operand(0).ty());
        let has_fields =
            || is_odd(ty) || splitter.pieces.contains_key(&value) || joins_fields(value);
        if piece_bits(ty).is_some() && is_loose(store, ty) && has_fields() {
            splitter.split_store(store);
        }
    }
    chosen.into_iter().for_each(|value| splitter.replace(value));
}

/// The loads, phis and selects to split.
fn choose<'c>(instructions: &[Value<'c>]) -> HashSet<Value<'c>> {
    let only_moves = |&it: &Value<'c>| {
        let moves = || match it.opcode() {
            Some(Opcode::Load) => is_loose(it, it.ty()),
            opcode => matches!(opcode, Some(Opcode::Phi | Opcode::Select | Opcode::Freeze)),
        };
        piece_bits(it.ty()).is_some() && moves()
    };
    let mut packed = HashSet::<_>::from_iter(instructions.iter().copied().filter(only_moves));

    // What is used as a number, or becomes one, is a number.
    let mut work = Vec::from_iter(packed.iter().copied());
    while let Some(value) = work.pop() {
        let is_harmless = |user: &Value<'c>| {
            packed.contains(user) || user.is(Opcode::Store) || takes_field(*user)
        };
        if !is_odd(value.ty()) && packed.contains(&value) && !value.users().iter().all(is_harmless)
        {
            packed.remove(&value);
            work.extend(
                value
                    .operands()
                    .into_iter()
                    .filter(|it| packed.contains(it)),
            );
        }
    }

    // What is only copied is as fast whole.
    let has_fields = |it: &Value<'c>| {
        is_odd(it.ty())
            || it.users().into_iter().any(takes_field)
            || it.operands().into_iter().any(joins_fields)
    };
    let (mut chosen, mut work) = (
        HashSet::new(),
        Vec::from_iter(packed.iter().copied().filter(has_fields)),
    );
    while let Some(value) = work.pop() {
        if chosen.insert(value) {
            work.extend(
                value
                    .users()
                    .into_iter()
                    .chain(value.operands())
                    .filter(|it| packed.contains(it)),
            );
        }
    }
    chosen
}

/// Whether an instruction reads one field of its operand, or clears one for a new value.
fn takes_field(user: Value) -> bool {
    let is_narrow = |it: &Value| it.is(Opcode::Trunc) && it.ty().bits() <= Some(32);
    match user.opcode() {
        Some(Opcode::LShr) => user.operand(1).is_constant() && user.users().iter().all(is_narrow),
        Some(Opcode::And) => {
            user.operand(1).is_constant() && user.users().into_iter().all(joins_fields)
        }
        _ => is_narrow(&user),
    }
}

/// Whether a value is an `or` that puts a narrow field in its place.
fn joins_fields(value: Value) -> bool {
    let is_field = |mut part: Value| {
        if part.is(Opcode::Shl) && part.operand(1).as_u64().is_some_and(|it| it % 8 == 0) {
            part = part.operand(0);
        }
        part.is(Opcode::ZExt)
    };
    value.is(Opcode::Or) && value.operands().into_iter().any(is_field)
}

struct Splitter<'m, 'c> {
    module: &'m Module<'c>,
    /// The lowest first.
    pieces: HashMap<Value<'c>, Vec<Value<'c>>>,
}

impl<'c> Splitter<'_, 'c> {
    /// The type of the pieces, and the first bit of each.
    fn layout(&self, ty: Type<'c>) -> (Type<'c>, Vec<u32>) {
        let (bits, piece) = ty
            .bits()
            .zip(piece_bits(ty))
            .expect("the type can be split");
        (
            self.module.context().int(piece),
            Vec::from_iter((0..bits).step_by(piece as usize)),
        )
    }

    /// Makes the pieces of `value`, without the operands that may be pieces themselves.
    fn define(&mut self, value: Value<'c>) {
        let (b, (ty, starts)) = (Builder::before(self.module, value), self.layout(value.ty()));
        let piece = |start: u32| match value.opcode() {
            Some(Opcode::Phi) => b.phi(ty),
            Some(Opcode::Freeze) => b.freeze(ty.zero()),
            // An arm that is no constant keeps the builder from folding it.
            Some(Opcode::Select) => b.select(value.operand(0), b.freeze(ty.zero()), ty.zero()),
            _ => aligned_like(
                b.load(ty, b.offset(value.operand(0), start / 8)),
                value,
                start,
            ),
        };
        self.pieces
            .insert(value, starts.into_iter().map(piece).collect());
    }

    fn connect(&self, value: Value<'c>) {
        let own = &self.pieces[&value];
        if value.is(Opcode::Phi) {
            let mut known = HashMap::new();
            for (operand, from) in value.incoming() {
                let pieces = known
                    .entry(from)
                    .or_insert_with(|| self.pieces_at(operand, from.last_instruction()));
                own.iter()
                    .zip(pieces)
                    .for_each(|(phi, piece)| phi.add_incoming(*piece, from));
            }
        } else {
            for (index, operand) in value
                .operands()
                .into_iter()
                .enumerate()
                .filter(|it| it.1.ty() == value.ty())
            {
                let pieces = self.pieces_at(operand, own[0]);
                own.iter()
                    .zip(pieces)
                    .for_each(|(own, piece)| own.set_operand(index, piece));
            }
        }
    }

    fn pieces_at(&self, value: Value<'c>, place: Value<'c>) -> Vec<Value<'c>> {
        self.pieces.get(&value).cloned().unwrap_or_else(|| {
            let (b, (ty, starts)) = (Builder::before(self.module, place), self.layout(value.ty()));
            let piece = |start| b.resize(b.lshr(value, value.ty().constant(start)), ty);
            starts.into_iter().map(piece).collect()
        })
    }

    fn split_store(&self, store: Value<'c>) {
        let (b, value) = (Builder::before(self.module, store), store.operand(0));
        for (piece, start) in self
            .pieces_at(value, store)
            .into_iter()
            .zip(self.layout(value.ty()).1)
        {
            aligned_like(
                b.store(piece, b.offset(store.operand(1), start / 8)),
                store,
                start,
            );
        }
        store.erase();
    }

    fn replace(&self, value: Value<'c>) {
        let mut later = std::iter::successors(Some(value), |it| it.next_instruction());
        let place = later
            .find(|it| !it.is(Opcode::Phi))
            .expect("a block ends with a terminator");
        let (b, ty) = (Builder::before(self.module, place), value.ty());
        let pieces = self.pieces[&value].iter().zip(self.layout(ty).1);
        let placed = pieces
            .map(|(&piece, start)| b.binary(Opcode::Shl, b.resize(piece, ty), ty.constant(start)));
        value.replace(
            placed
                .reduce(|low, high| b.or(low, high))
                .expect("there are pieces"),
        );
    }
}

/// Gives `piece`, which starts at bit `start` of the access `whole`, what is known of its alignment.
fn aligned_like<'c>(piece: Value<'c>, whole: Value<'c>, start: u32) -> Value<'c> {
    piece.set_alignment(1 << (whole.alignment() | (start / 8)).trailing_zeros());
    piece
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn split(ir: &str) -> String {
        after(ir, |ir| {
            split_packed(ir);
            ir.run_passes("function(instcombine<no-verify-fixpoint>)", None)
                .unwrap();
        })
    }

    #[test]
    fn three_bytes_are_chosen_and_copied_one_by_one() {
        let ir = "define void @aptus.kernel(ptr %from, ptr %to, i1 %is_black) {
              %pixel = load i24, ptr %from, align 2
              %chosen = select i1 %is_black, i24 0, i24 %pixel
              store i24 %chosen, ptr %to, align 1
              ret void
            }";
        insta::assert_snapshot!(split(ir), @r"
        define void @aptus.kernel(ptr %from, ptr %to, i1 %is_black) {
          %1 = load i8, ptr %from, align 2
          %2 = getelementptr i8, ptr %from, i64 1
          %3 = load i8, ptr %2, align 1
          %4 = getelementptr i8, ptr %from, i64 2
          %5 = load i8, ptr %4, align 2
          %6 = select i1 %is_black, i8 0, i8 %1
          %7 = select i1 %is_black, i8 0, i8 %3
          %8 = select i1 %is_black, i8 0, i8 %5
          store i8 %6, ptr %to, align 1
          %9 = getelementptr i8, ptr %to, i64 1
          store i8 %7, ptr %9, align 1
          %10 = getelementptr i8, ptr %to, i64 2
          store i8 %8, ptr %10, align 1
          ret void
        }
        ");
    }

    fn high_half(alignment: u32, work: &str) -> String {
        split(&format!(
            "define i32 @aptus.kernel(ptr %p, ptr %q) {{
              %pair = load i64, ptr %p, align {alignment}
              {work}
              %shifted = lshr i64 %pair, 32
              %high = trunc i64 %shifted to i32
              ret i32 %high
            }}"
        ))
    }

    #[test]
    fn a_field_of_a_pair_is_loaded_alone() {
        insta::assert_snapshot!(high_half(4, ""), @r"
        define i32 @aptus.kernel(ptr %p, ptr %q) {
          %1 = getelementptr i8, ptr %p, i64 4
          %2 = load i32, ptr %1, align 4
          ret i32 %2
        }
        ");
    }

    #[test]
    fn an_aligned_pair_and_a_number_stay_whole() {
        assert!(high_half(8, "").contains("load i64"));
        let adds = "%sum = add i64 %pair, 1
            store i64 %sum, ptr %q";
        assert!(high_half(4, adds).contains("load i64"));
    }
}
