//! Turns a few consecutive words in each lane's memory into a vector for each word, and back.
//!
//! With `n` words, the words of every `n`th lane are joined into one vector. That leaves squares of `n` by `n` words,
//! which `log2(n)` rounds of shuffles transpose. It takes a fraction of the time of a gather for each word.
//!
//! ```text
//! lane 0: a0 b0    lane 2: a2 b2          a0 b0 a2 b2          a0 a1 a2 a3
//! lane 1: a1 b1    lane 3: a3 b3    =>    a1 b1 a3 b3    =>    b0 b1 b2 b3
//! ```

use super::builder::StructuredBuilder;
use crate::backend::cpu::isa::Isa;
use aptus_llvm::{Builder, Type, TypeKind, Value};
use std::ops::Range;

/// Shuffles within this many bytes are the quickest.
const SEGMENT: i64 = 16;

/// The first `bytes` at each of `rows`, which is an address for each lane, as words of `unit` bytes.
pub(super) struct Rows<'a, 'c> {
    pub(super) b: &'a StructuredBuilder<'c>,
    pub(super) isa: &'a Isa,
    pub(super) rows: &'a [Value<'c>],
    pub(super) bytes: i64,
    pub(super) unit: i64,
}

impl<'c> Rows<'_, 'c> {
    /// A vector for each word. Of the last, the bytes beyond the rows are zero.
    pub(super) fn load(&self) -> Vec<Value<'c>> {
        let (b, mut columns) = (self.b, Vec::new());
        for chunk in self.chunks() {
            let (ty, count) = self.shape(&chunk);
            let words = (chunk.end - chunk.start) / self.unit;
            // LLVM would load an odd number of words one by one.
            let is_masked = self.isa.narrowest_masked.is_some()
                && words < count as i64
                && ty.scalar() == self.word();
            let load = |&row: &Value<'c>| {
                if is_masked {
                    let mask = Value::vector(&Vec::from_iter(
                        (0..count as i64).map(|word| b.boolean(word < words)),
                    ));
                    let ty = self.word().vector(count as u32);
                    return b.masked(
                        "load",
                        0,
                        ty,
                        1,
                        vec![b.offset(row, chunk.start), mask, ty.zero()],
                    );
                }
                let load = b.load(ty, b.offset(row, chunk.start));
                load.set_alignment(1);
                self.padded(load, count)
            };
            let rows = Vec::from_iter(self.rows.iter().map(load));
            let joined = |first| {
                join(
                    b,
                    Vec::from_iter(rows[first..].iter().copied().step_by(count)),
                )
            };
            columns.extend(self.transpose(Vec::from_iter((0..count).map(joined))));
        }
        columns.truncate((self.bytes as usize).div_ceil(self.unit as usize));
        columns
    }

    /// The opposite of [`load`](Self::load).
    pub(super) fn store(&self, columns: &[Value<'c>]) {
        let b = self.b;
        for chunk in self.chunks() {
            let (ty, count) = self.shape(&chunk);
            let words = columns[(chunk.start / self.unit) as usize..]
                .iter()
                .copied();
            let words = words.chain(std::iter::repeat(columns[0].ty().zero()));
            let joined = self.transpose(Vec::from_iter(words.take(count)));
            for (lane, &row) in self.rows.iter().enumerate() {
                let (vector, first) = (joined[lane % count], (lane - lane % count) as u32);
                let words = b.shuffle(vector, vector, first..first + count as u32);
                let store = b.store(self.trimmed(words, ty), b.offset(row, chunk.start));
                store.set_alignment(1);
            }
        }
    }

    /// The bytes of a row that move in one instruction. Joining half registers is cheaper than a round of shuffles.
    fn chunks(&self) -> impl Iterator<Item = Range<i64>> {
        let half_register = (2 * i64::from(self.isa.width)).max(SEGMENT);
        let length = half_register.min(self.rows.len() as i64 * self.unit);
        (0..self.bytes)
            .step_by(length as usize)
            .map(move |start| start..self.bytes.min(start + length))
    }

    fn word(&self) -> Type<'c> {
        self.b.context().int(8 * self.unit as u32)
    }

    /// The type that covers exactly `chunk`, and the power of two of words that holds it.
    fn shape(&self, chunk: &Range<i64>) -> (Type<'c>, usize) {
        let (bytes, unit) = ((chunk.end - chunk.start) as u32, self.unit as u32);
        let ty = match bytes % unit {
            0 => self.word().vector(bytes / unit),
            _ if bytes < unit => self.b.context().int(8 * bytes),
            _ => self.b.context().int(8).vector(bytes),
        };
        (ty, bytes.div_ceil(unit).next_power_of_two() as usize)
    }

    fn padded(&self, value: Value<'c>, count: usize) -> Value<'c> {
        let (b, words) = (self.b, self.word().vector(count as u32));
        let TypeKind::Vector(element, length) = value.ty().kind() else {
            return b.reinterpret(b.resize(value, self.word()), words);
        };
        let wanted = count as u32 * 8 * self.unit as u32 / element.bits().unwrap_or(8);
        let picks = (0..wanted).map(|index| index.min(length));
        b.reinterpret(b.shuffle(value, value.ty().zero(), picks), words)
    }

    fn trimmed(&self, words: Value<'c>, ty: Type<'c>) -> Value<'c> {
        let b = self.b;
        let TypeKind::Vector(element, length) = ty.kind() else {
            return b.resize(b.reinterpret(words, self.word()), ty);
        };
        let all = lanes(words) * 8 * self.unit as u32 / element.bits().unwrap_or(8);
        let elements = b.reinterpret(words, element.vector(all));
        b.shuffle(elements, elements, 0..length)
    }

    /// Transposes each square that as many neighbouring lanes of the `vectors` make as there are vectors.
    fn transpose(&self, mut vectors: Vec<Value<'c>>) -> Vec<Value<'c>> {
        let (b, count, width) = (self.b, vectors.len(), self.rows.len());
        let small = count.min((SEGMENT / self.unit) as usize);
        let shuffle = |first, second, pick: &dyn Fn(usize) -> usize| {
            b.shuffle(first, second, (0..width).map(|lane| pick(lane) as u32))
        };
        // Within a segment, rounds of interleaving transpose a small square.
        for _ in 0..small.ilog2() {
            vectors = Vec::from_iter((0..count).map(|index| {
                let (first, half) = (
                    index - index % small + index % small / 2,
                    index % 2 * small / 2,
                );
                let pick = |lane| lane % 2 * width + lane - lane % small + half + lane % small / 2;
                shuffle(vectors[first], vectors[first + small / 2], &pick)
            }));
        }
        // Then the squares on either side of the diagonal change places.
        for bit in (small.ilog2()..count.ilog2()).map(|bit| 1 << bit) {
            vectors = Vec::from_iter((0..count).map(|index| {
                let pick = |lane: usize| {
                    usize::from(lane & bit != 0) * width + (lane & !bit | index & bit)
                };
                shuffle(vectors[index & !bit], vectors[index | bit], &pick)
            }));
        }
        vectors
    }
}

pub(super) fn lanes(vector: Value) -> u32 {
    match vector.ty().kind() {
        TypeKind::Vector(_, lanes) => lanes,
        _ => 1,
    }
}

/// Lays a power of two of vectors end to end.
pub(super) fn join<'c>(b: &Builder<'_, 'c>, mut vectors: Vec<Value<'c>>) -> Value<'c> {
    while vectors.len() > 1 {
        let pair = |pair: &[Value<'c>]| b.shuffle(pair[0], pair[1], 0..2 * lanes(pair[0]));
        vectors = vectors.chunks(2).map(pair).collect();
    }
    vectors[0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{printed, with_module};
    use aptus_llvm::{IntPredicate::Eq, Opcode};

    /// The bytes from one row to the next.
    const PITCH: i64 = 64;

    fn byte(lane: i64, at: i64) -> i64 {
        (37 * lane + 3 * at) % 255 + 1
    }

    /// Loads rows of known bytes, and stores them back. LLVM folds it all, to whether each word and each store is right.
    fn is_right(isa: &Isa, width: i64, bytes: i64, unit: i64) -> bool {
        let all = (0..width * PITCH).map(|at| format!("i8 {}", byte(at / PITCH, at % PITCH)));
        let (all, length) = (Vec::from_iter(all).join(","), width * PITCH);
        let ir = format!("@rows = constant [{length} x i8] [{all}] \n declare i1 @test()");
        with_module(&ir, |module| {
            let (function, context) = (module.function("test").unwrap(), module.context());
            let b = &StructuredBuilder::new(module, function);
            let source = module.globals()[0].value();
            let rows = &Vec::from_iter((0..width).map(|lane| b.offset(source, lane * PITCH)));
            let rows = Rows {
                b,
                isa,
                rows,
                bytes,
                unit,
            };
            let (columns, mut facts, mut stored) = (rows.load(), Vec::new(), 0);
            for (lane, at) in (0..width).flat_map(|lane| (0..bytes).map(move |at| (lane, at))) {
                let word = b.extract_lane(columns[(at / unit) as usize], lane as u32);
                let found = b.resize(
                    b.lshr(word, word.ty().constant(at % unit * 8)),
                    context.int(8),
                );
                facts.push(b.icmp(Eq, found, found.ty().constant(byte(lane, at))));
            }
            rows.store(&columns);
            for store in function
                .instructions()
                .into_iter()
                .filter(|it| it.is(Opcode::Store))
            {
                let size = module.store_size_of(store.operand(0).ty());
                let new = b.reinterpret(store.operand(0), context.int(8 * size as u32));
                facts.push(b.icmp(Eq, new, b.load(new.ty(), store.operand(1))));
                stored += size as i64;
                store.erase();
            }
            b.ret(facts.into_iter().reduce(|all, one| b.and(all, one)));
            let mut module = module.clone();
            module.run_passes("function(instsimplify)", None).unwrap();
            stored == width * bytes && printed(&module).contains("ret i1 true")
        })
    }

    #[test]
    fn each_byte_gets_to_its_lane_and_back_and_no_other_is_stored() {
        for isa in Isa::of_triple("x86_64").unwrap() {
            for width in [4, 16] {
                for (bytes, unit) in [
                    (3, 4),
                    (4, 4),
                    (7, 4),
                    (12, 4),
                    (13, 8),
                    (27, 4),
                    (64, 4),
                    (64, 8),
                ] {
                    assert!(
                        is_right(isa, width, bytes, unit),
                        "{} {width} {bytes} {unit}",
                        isa.name
                    );
                }
            }
        }
    }
}
