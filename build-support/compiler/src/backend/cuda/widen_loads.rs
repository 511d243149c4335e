//! Load vectorisation: replaces several loads of neighbouring bytes of a slice by a few wide ones.
//!
//! A load costs the cache a step for each line that its warp touches, however little it takes from each. So a
//! work-item that reads a row or a struct of its own gains most.
//!
//! The pass needs a kernel in canonical form. It reads whole aligned chunks of up to 16 bytes, each of which holds a byte
//! that the kernel reads anyway, so none can fault. It takes buffers to be aligned, and says for which that mattered.
//!
//! - Where the alignment of a load is known, it fetches its chunk for the later loads that it dominates.
//! - Where it is not, a run of loads in one block fetches the chunks around it, and shifts them into place.
//!
//! ```text
//! x = load p[0]                      chunk = load <4 x i32> p
//! if x > k { y = load p[1] }   =>    if chunk[0] > k { y = chunk[1] }
//! ```

use super::addresses::{Addresses, LowBits, Stride, Sum};
use super::facts::KernelFacts;
use super::predicate::{is_check, predicate, split_guards};
use crate::analysis::cfg::{BlockId, Cfg, InstId, Operand};
use crate::analysis::provenance::Provenance;
use aptus_core::abi::ParamKind;
use aptus_core::cuda::{WARP, WIDEST_ACCESS};
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::collections::{BTreeSet, HashMap};

const WORD: u64 = 4;
const CACHE_LINE: u64 = 128;

/// The longest run of bytes that is shifted into place at once.
const LONGEST_RUN: i64 = 256;

/// The cost of an arithmetic instruction, where a step of the cache costs 1.
const ARITHMETIC: f32 = 0.4;

#[derive(Clone)]
struct Load<'c> {
    id: InstId,
    param: usize,
    address: Operand<'c>,
    guards: Vec<Value<'c>>,
    /// From the sum that it shares with its neighbours.
    offset: i64,
    size: u64,
}

/// Adds to `aligned` the buffers that must now start at a multiple of [`WIDEST_ACCESS`]. Returns whether it changed anything.
pub(super) fn widen_loads<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    aligned: &mut BTreeSet<usize>,
) -> bool {
    let cfg = &kernel.cfg;
    let addresses = Addresses::new(module, cfg, &kernel.portable.params);
    let (dominators, mut replaced) = (immediate_dominators(cfg), Vec::new());
    for mut loads in neighbours(module, kernel, &addresses) {
        let (param, before) = (loads[0].param, replaced.len());
        let stride = addresses.stride(loads[0].address);
        // Each load's own low bits may know more than those of the sum, but these are true of them all.
        let first = addresses.low_bits(loads[0].address);
        let bits = first.plus(LowBits::new(0, loads[0].offset.wrapping_neg() as u64));
        for run in runs(cfg, &loads) {
            if let Some(fetch) = Fetch::shifted(&run, bits, stride) {
                replaced.extend(fetch.emit(module, cfg, &run));
                loads.retain(|load| run.iter().all(|it| it.id != load.id));
            }
        }
        while !loads.is_empty() {
            let leader = loads.remove(0);
            let chunk = |load: &Load, end: i64| {
                (load.offset + end + bits.remainder as i64).div_euclid(bits.modulus as i64)
            };
            let is_inside = |load: &Load| {
                [0, load.size as i64 - 1].map(|end| chunk(load, end)) == [chunk(&leader, 0); 2]
            };
            let follows = |load: &mut Load<'c>| {
                is_inside(&leader)
                    && is_inside(load)
                    && leader.guards.iter().all(|it| load.guards.contains(it))
                    && dominates(
                        &dominators,
                        cfg.insts[leader.id].block,
                        cfg.insts[load.id].block,
                    )
            };
            let mut group = vec![leader.clone()];
            group.extend(loads.extract_if(.., follows));
            if group.len() > 1 && bits.modulus >= WORD {
                replaced.extend(Fetch::aligned(&group, bits).emit(module, cfg, &group));
            }
        }
        if replaced.len() > before && bits.modulus > kernel.portable.params[param].align {
            aligned.insert(param);
        }
    }
    // One load's result may be in the address of another, so the old ones stay until all the new ones are built.
    replaced
        .iter()
        .for_each(|&(old, new): &(Value, Value)| old.replace(new));
    !replaced.is_empty()
}

/// The loads from slices, in lists whose addresses are constant distances apart.
fn neighbours<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    addresses: &Addresses<'_, 'c>,
) -> Vec<Vec<Load<'c>>> {
    let (mut lists, mut by_sum) = (Vec::<Vec<_>>::new(), HashMap::<Sum, _>::new());
    for (id, inst) in kernel.cfg.insts.iter().enumerate() {
        if inst.opcode == Opcode::Load
            && kernel.param_kind(inst) == Some(ParamKind::Slice)
            && let Provenance::Param(param) = kernel.provenance(inst)
            && let TypeKind::Int(8..=64) | TypeKind::Float(..=64) = inst.value.ty().kind()
            && !inst.value.is_volatile()
            && !inst.value.is_atomic_access()
        {
            let (guards, operands) = split_guards(&kernel.cfg, inst);
            let (sum, offset) = addresses.sum(operands[0]);
            let list = *by_sum.entry(sum).or_insert(lists.len());
            lists.resize_with(lists.len().max(list + 1), Vec::new);
            lists[list].extend(i32::try_from(offset).is_ok().then(|| Load {
                id,
                param,
                address: operands[0],
                guards: guards.iter().map(|it| it.value).collect(),
                offset,
                size: module.store_size_of(inst.value.ty()),
            }));
        }
    }
    lists.retain(|list| list.len() > 1);
    lists
}

/// Sets of loads that lie close together, and that all happen if the first does.
fn runs<'c>(cfg: &Cfg<'c>, loads: &[Load<'c>]) -> Vec<Vec<Load<'c>>> {
    let go_together = |one: &Load<'c>, next: &Load<'c>| {
        cfg.insts[one.id].block == cfg.insts[next.id].block
            && one.guards == next.guards
            && !cfg.insts[one.id..next.id].iter().any(is_check)
    };
    let mut runs = Vec::<Vec<Load>>::new();
    for together in loads.chunk_by(go_together) {
        let (mut sorted, first) = (together.to_vec(), runs.len());
        sorted.sort_by_key(|load| load.offset);
        for load in sorted {
            match runs[first..].last_mut() {
                Some(run)
                    if load.offset - run[0].offset < LONGEST_RUN
                        && load.offset - run[run.len() - 1].offset <= WIDEST_ACCESS as i64 =>
                {
                    run.push(load);
                }
                _ => runs.push(vec![load]),
            }
        }
    }
    runs.iter_mut()
        .for_each(|run| run.sort_by_key(|load| load.id));
    runs
}

/// How the bytes of some loads are fetched.
#[derive(Clone, Copy)]
struct Fetch {
    /// The offset of the first byte, which is at a multiple of `alignment`.
    start: i64,
    bytes: u64,
    alignment: u64,
    /// The bytes of each load. If that is above `alignment`, the words are shifted into place.
    width: u64,
}

impl Fetch {
    fn new(loads: &[Load], bits: LowBits, width: u64) -> Self {
        let alignment = bits.modulus.min(width);
        let first = loads.iter().map(|it| it.offset).min().unwrap_or(0);
        let end = loads
            .iter()
            .map(|it| it.offset + it.size as i64)
            .max()
            .unwrap_or(0);
        let start = first - (first + bits.remainder as i64).rem_euclid(alignment as i64);
        Self {
            start,
            bytes: (end - start) as u64,
            alignment,
            width,
        }
    }

    /// The smallest aligned chunk that holds them all.
    fn aligned(loads: &[Load], bits: LowBits) -> Self {
        let each = [WORD, 2 * WORD, WIDEST_ACCESS].map(|width| Self::new(loads, bits, width));
        let fetch = each.into_iter().find(|it| it.bytes <= it.width);
        fetch.expect("they are in one chunk")
    }

    /// The best fetch that is wider than the known alignment, if it beats the loads that this would give.
    fn shifted(loads: &[Load], bits: LowBits, stride: Stride) -> Option<Self> {
        let known = Self::new(loads, bits, bits.modulus);
        let unshifted = known
            .cost(stride)
            .min(loads.len() as f32 * steps(loads[0].size, stride));
        let widths = [WORD, 2 * WORD, WIDEST_ACCESS]
            .into_iter()
            .filter(|&it| it > bits.modulus);
        let each = widths.map(|width| Self::new(loads, bits, width));
        let best = each.min_by(|one, other| one.cost(stride).total_cmp(&other.cost(stride)))?;
        let unpacking = loads.iter().filter(|it| it.size < WORD).count() as f32 * ARITHMETIC;
        (best.cost(stride) + unpacking < 0.8 * unshifted).then_some(best)
    }

    fn chunks(self) -> u64 {
        (self.bytes + self.width - self.alignment).div_ceil(self.width)
    }

    fn cost(self, stride: Stride) -> f32 {
        let shifts = (self.width / self.alignment.max(WORD / 2)).max(1).ilog2() as u64;
        let arithmetic = shifts * (self.bytes.div_ceil(WORD) + 2) + 4 * shifts.min(1);
        self.chunks() as f32 * steps(self.width, stride) + arithmetic as f32 * ARITHMETIC
    }

    /// Fetches the bytes before the first of `loads`. Returns each load with its replacement.
    fn emit<'c>(
        self,
        module: &Module<'c>,
        cfg: &Cfg<'c>,
        loads: &[Load<'c>],
    ) -> Vec<(Value<'c>, Value<'c>)> {
        let (leader, context) = (&cfg.insts[loads[0].id], module.context());
        let (builder, word, long) = (
            Builder::before(module, leader.value),
            context.int(32),
            context.int(64),
        );
        let start = builder.offset(loads[0].address.value, self.start - loads[0].offset);
        let excess = builder.and(
            builder.cast(Opcode::PtrToInt, start, word),
            word.constant(self.width - self.alignment),
        );
        let is_shifted = self.width > self.alignment;
        let first = match is_shifted {
            true => builder.advance(
                start,
                builder.sub(long.zero(), builder.resize(excess, long)),
            ),
            false => start,
        };
        let (lanes, mut words) = ((self.width / WORD) as u32, Vec::new());
        for chunk in 0..self.chunks() {
            let address = match chunk * self.width < self.bytes {
                true => builder.offset(first, chunk * self.width),
                // The bytes may end before this chunk, and then the one before it is read again.
                false => {
                    let last = builder.add(excess, word.constant(self.bytes - 1));
                    let last = builder.and(last, word.constant(!(self.width as u32 - 1)));
                    builder.advance(first, builder.resize(last, long))
                }
            };
            let load = builder.load(if lanes == 1 { word } else { word.vector(lanes) }, address);
            load.set_alignment(self.width as u32);
            for &guard in loads[0].guards.iter().rev() {
                predicate(&Builder::before(module, load), leader, load, guard);
            }
            match lanes {
                1 => words.push(load),
                _ => words.extend((0..lanes).map(|lane| builder.extract_lane(load, lane))),
            }
        }
        for distance in [2 * WORD, WORD]
            .into_iter()
            .filter(|it| (self.alignment..self.width).contains(it))
        {
            let bit = builder.and(excess, word.constant(distance));
            let moves = builder.icmp(IntPredicate::Ne, bit, word.zero());
            for (index, further) in (0..).zip(words[(distance / WORD) as usize..].to_vec()) {
                words[index] = builder.select(moves, further, words[index]);
            }
        }
        if self.alignment < WORD {
            let shift = builder.mul(excess, word.constant(8));
            for index in 0..words.len() {
                words[index] = shift_right(&builder, &words[index..], shift);
            }
        }
        let replace = |load: &Load| {
            let old = cfg.insts[load.id].value;
            (
                old,
                extract(
                    &Builder::before(module, old),
                    &words,
                    (load.offset - self.start) as u64,
                    old,
                ),
            )
        };
        loads.iter().map(replace).collect()
    }
}

/// The steps that the cache takes for a warp's load of `width` bytes in each lane.
pub(super) fn steps(width: u64, stride: Stride) -> f32 {
    let lines = match stride {
        Stride::About(stride) => stride.min(CACHE_LINE) * u64::from(WARP) / CACHE_LINE,
        Stride::Scattered => u64::from(WARP) / 2,
    };
    (lines.max(width / WORD) as f32).max(1.5)
}

/// The word that starts `bits` into `words`, modulo 32.
fn shift_right<'c>(builder: &Builder<'_, 'c>, words: &[Value<'c>], bits: Value<'c>) -> Value<'c> {
    let higher = words.get(1).unwrap_or(&words[0]);
    builder.intrinsic("llvm.fshr", &[bits.ty()], &[*higher, words[0], bits])
}

/// What `load` gives, if it reads from `offset` in `words`.
fn extract<'c>(
    builder: &Builder<'_, 'c>,
    words: &[Value<'c>],
    offset: u64,
    load: Value<'c>,
) -> Value<'c> {
    let (context, bits) = (builder.context(), load.ty().bits().expect("it is a number"));
    let (index, shift) = ((offset / WORD) as usize, offset % WORD * 8);
    let part = |index: usize, bits: u32| match (shift, words[index]) {
        (0, word) => word,
        (_, word) if shift as u32 + bits <= 32 => builder.lshr(word, word.ty().constant(shift)),
        (_, word) => shift_right(builder, &words[index..], word.ty().constant(shift)),
    };
    let mut value = part(index, bits.min(32));
    if bits > 32 {
        let long = context.int(64);
        let high = builder.resize(part(index + 1, bits - 32), long);
        let high = builder.binary(Opcode::Shl, high, long.constant(32));
        value = builder.binary(Opcode::Or, builder.resize(value, long), high);
    }
    builder.reinterpret(builder.resize(value, context.int(bits)), load.ty())
}

fn immediate_dominators(cfg: &Cfg) -> Vec<BlockId> {
    let mut dominators = Vec::new();
    for (id, block) in cfg.blocks.iter().enumerate() {
        let common = |mut one: BlockId, mut other: BlockId| {
            while one != other {
                (one, other) = (one.min(other), dominators[one.max(other)]);
            }
            one
        };
        let forward = block.predecessors.iter().copied().filter(|&from| from < id);
        dominators.push(forward.reduce(common).unwrap_or(0));
    }
    dominators
}

fn dominates(dominators: &[BlockId], one: BlockId, mut other: BlockId) -> bool {
    while other > one {
        other = dominators[other];
    }
    one == other
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{after, kernel};

    /// `%a` is a slice of words. Also returns whether it must be aligned.
    fn widened(body: &str) -> (String, bool) {
        let ir = format!(
            "define void @aptus.kernel(ptr %a, i64 %n) {{
              %id = call i64 @aptus.global_id.0()
              {body}
              ret void
            }}"
        );
        let (portable, mut aligned) = (kernel(&[ParamKind::Slice]), BTreeSet::new());
        let ir = after(&ir, |module| {
            widen_loads(
                module,
                &KernelFacts::new(module, &portable, 80),
                &mut aligned,
            );
            module
                .run_passes("function(instsimplify,adce)", None)
                .unwrap();
        });
        (ir, aligned.contains(&0))
    }

    /// Uses `count` words from the element `start`.
    fn row(start: &str, count: usize) -> String {
        let read = |index| {
            format!(
                "%p{index} = getelementptr i32, ptr %row, i64 {index}
                %x{index} = load i32, ptr %p{index}
                call void @use(i32 %x{index})\n"
            )
        };
        format!(
            "%start = {start}\n%row = getelementptr i32, ptr %a, i64 %start\n{}",
            String::from_iter((0..count).map(read))
        )
    }

    #[test]
    fn a_load_fetches_its_chunk_for_those_that_it_dominates() {
        let (ir, is_aligned) = widened(
            "%own = getelementptr [4 x i32], ptr %a, i64 %id
              %x = load i32, ptr %own
              %c = icmp eq i32 %x, 0
              br i1 %c, label %then, label %end
            then:
              %field = getelementptr i8, ptr %own, i64 13
              %y = load i8, ptr %field
              call void @use(i8 %y)
              br label %end
            end:",
        );
        assert!(is_aligned);
        insta::assert_snapshot!(ir, @r"
        define void @aptus.kernel(ptr %a, i64 %n) {
          %id = call i64 @aptus.global_id.0()
          %own = getelementptr [4 x i32], ptr %a, i64 %id
          %1 = load <4 x i32>, ptr %own, align 16
          %2 = extractelement <4 x i32> %1, i32 0
          %3 = extractelement <4 x i32> %1, i32 3
          %c = icmp eq i32 %2, 0
          br i1 %c, label %then, label %end
        then:
          %4 = lshr i32 %3, 8
          %5 = trunc i32 %4 to i8
          call void @use(i8 %5)
          br label %end
        end:
          ret void
        }
        ");
    }

    #[test]
    fn a_row_of_any_alignment_is_shifted_into_place() {
        let (ir, is_aligned) = widened(&row("mul i64 %id, %n", 4));
        assert!(!is_aligned);
        insta::assert_snapshot!(ir, @r"
        define void @aptus.kernel(ptr %a, i64 %n) {
          %id = call i64 @aptus.global_id.0()
          %start = mul i64 %id, %n
          %row = getelementptr i32, ptr %a, i64 %start
          %1 = ptrtoint ptr %row to i32
          %2 = and i32 %1, 12
          %3 = zext i32 %2 to i64
          %4 = sub i64 0, %3
          %5 = getelementptr i8, ptr %row, i64 %4
          %6 = load <4 x i32>, ptr %5, align 16
          %7 = extractelement <4 x i32> %6, i32 0
          %8 = extractelement <4 x i32> %6, i32 1
          %9 = extractelement <4 x i32> %6, i32 2
          %10 = extractelement <4 x i32> %6, i32 3
          %11 = add i32 %2, 15
          %12 = and i32 %11, -16
          %13 = zext i32 %12 to i64
          %14 = getelementptr i8, ptr %5, i64 %13
          %15 = load <4 x i32>, ptr %14, align 16
          %16 = extractelement <4 x i32> %15, i32 0
          %17 = extractelement <4 x i32> %15, i32 1
          %18 = extractelement <4 x i32> %15, i32 2
          %19 = and i32 %2, 8
          %20 = icmp ne i32 %19, 0
          %21 = select i1 %20, i32 %9, i32 %7
          %22 = select i1 %20, i32 %10, i32 %8
          %23 = select i1 %20, i32 %16, i32 %9
          %24 = select i1 %20, i32 %17, i32 %10
          %25 = select i1 %20, i32 %18, i32 %16
          %26 = and i32 %2, 4
          %27 = icmp ne i32 %26, 0
          %28 = select i1 %27, i32 %22, i32 %21
          %29 = select i1 %27, i32 %23, i32 %22
          %30 = select i1 %27, i32 %24, i32 %23
          %31 = select i1 %27, i32 %25, i32 %24
          call void @use(i32 %28)
          call void @use(i32 %29)
          call void @use(i32 %30)
          call void @use(i32 %31)
          ret void
        }
        ");
    }

    #[test]
    fn loads_that_coalesce_or_that_a_check_divides_stay() {
        assert!(!widened(&row("add i64 %id, %n", 8)).0.contains(" x i32>"));
        let checked = row("mul i64 %id, %n", 8).replace(
            "call void @use",
            "call void @aptus.cuda.check(i1 true, i32 0) call void @use",
        );
        assert!(!widened(&checked).0.contains(" x i32>"));
    }
}
