//! Store vectorisation for a work-item's own element, where that is an odd number of words.
//!
//! Each store of a warp sends a sector to the cache for every lane, however little of it is written. Half of such
//! elements start in the middle of a pair of words, so each lane picks which word goes alone, and stores the rest in pairs.
//!
//! The pass needs a kernel in canonical form. It moves the stores down to the last of them.
//!
//! ```text
//! p[0] = a             odd = p & 4 != 0
//! p[1] = b      =>     p[odd ? 0 : 2] = odd ? a : c
//! p[2] = c             p[odd..][..2] = odd ? [b, c] : [a, b]
//! ```

use super::addresses::Addresses;
use super::facts::KernelFacts;
use crate::analysis::cfg::Inst;
use crate::analysis::provenance::Provenance;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};

const WORD: i64 = 4;

/// Shorter elements share their sectors between lanes.
const FEWEST_WORDS: usize = 5;

pub(super) fn pair_stores<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) {
    let (cfg, params) = (&kernel.cfg, &kernel.portable.params);
    let is_odd = |&index: &usize| {
        params[index].kind == ParamKind::Element && params[index].size % 8 == WORD as u64
    };
    let mut runs = Vec::new();
    for param in (0..params.len())
        .filter(is_odd)
        .filter(|&it| params[it].size >= 4 * FEWEST_WORDS as u64)
    {
        let addresses = Addresses::new(module, cfg, params);
        let may_touch = |inst: &&Inst<'c>| {
            let is_own = |&it: &_| {
                matches!(kernel.provenance_of(it), Provenance::Unknown)
                    || kernel.provenance_of(it) == Provenance::Param(param)
            };
            (inst.address_index().is_some() || inst.opcode == Opcode::Call)
                && inst.operands.iter().any(is_own)
        };
        let go_together = |one: &&Inst<'c>, next: &&Inst<'c>| {
            stores_word(one)
                && stores_word(next)
                && addresses.sum(one.operands[1]).0 == addresses.sum(next.operands[1]).0
        };
        for block in &cfg.blocks {
            let accesses = Vec::from_iter(cfg.insts[block.insts.clone()].iter().filter(may_touch));
            for stores in accesses
                .chunk_by(go_together)
                .filter(|it| it.len() >= FEWEST_WORDS)
            {
                let offset = |store: &Inst<'c>| addresses.sum(store.operands[1]).1;
                let mut sorted = stores.to_vec();
                sorted.sort_by_key(|store| offset(store));
                if sorted.len() % 2 == 1
                    && sorted
                        .windows(2)
                        .all(|it| offset(it[0]).wrapping_add(WORD) == offset(it[1]))
                {
                    runs.push((
                        Vec::from_iter(sorted.iter().map(|it| it.value)),
                        stores[stores.len() - 1].value,
                    ));
                }
            }
        }
    }
    for (stores, last) in runs {
        store_in_pairs(&Builder::before(module, last), &stores);
        stores.into_iter().for_each(Value::erase);
    }
}

fn stores_word(inst: &Inst) -> bool {
    inst.opcode == Opcode::Store
        && matches!(
            inst.operands[0].value.ty().kind(),
            TypeKind::Int(32) | TypeKind::Float(32)
        )
        && i64::from(inst.value.alignment()) >= WORD
        && !inst.value.is_volatile()
        && !inst.value.is_atomic_access()
}

/// `stores` are in the order of their addresses.
fn store_in_pairs<'c>(builder: &Builder<'_, 'c>, stores: &[Value<'c>]) {
    let (word, long) = (builder.context().int(32), builder.context().int(64));
    let (start, last) = (stores[0].operand(1), stores.len() - 1);
    let words = Vec::from_iter(
        stores
            .iter()
            .map(|store| builder.reinterpret(store.operand(0), word)),
    );
    let excess = builder.and(
        builder.cast(Opcode::PtrToInt, start, word),
        word.constant(WORD),
    );
    let is_odd = builder.icmp(IntPredicate::Ne, excess, word.zero());
    let alone = builder.select(is_odd, long.zero(), long.constant(WORD * last as i64));
    builder.store(
        builder.select(is_odd, words[0], words[last]),
        builder.advance(start, alone),
    );
    let pairs = builder.advance(start, builder.resize(excess, long));
    for first in (0..last).step_by(2) {
        let pair = (0..2).fold(word.vector(2).poison(), |pair, lane| {
            let chosen = builder.select(is_odd, words[first + lane + 1], words[first + lane]);
            builder.insert_lane(pair, chosen, lane as u32)
        });
        builder
            .store(pair, builder.offset(pairs, WORD * first as i64))
            .set_alignment(2 * WORD as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::testing::{kernel, printed};

    /// Stores five words, with `between` before the last.
    fn paired(between: &str) -> String {
        let store = |index| {
            format!(
                "%p{index} = getelementptr i32, ptr %p, i64 {index}
                store i32 {index}, ptr %p{index}\n"
            )
        };
        let ir = format!(
            "define void @aptus.kernel(ptr %p, i64 %len) {{ {} {between} {} ret void }}",
            String::from_iter([1, 0, 2, 4].map(store)),
            store(3)
        );
        let mut portable = kernel(&[ParamKind::Element]);
        portable.params[0].size = 20;
        with_facts(&ir, &portable, |module, kernel| {
            pair_stores(module, kernel);
            printed(module)
        })
    }

    #[test]
    fn one_word_goes_alone_and_the_others_in_aligned_pairs() {
        insta::assert_snapshot!(paired(""), @r"
        define void @aptus.kernel(ptr %p, i64 %len) {
          %p1 = getelementptr i32, ptr %p, i64 1
          %p0 = getelementptr i32, ptr %p, i64 0
          %p2 = getelementptr i32, ptr %p, i64 2
          %p4 = getelementptr i32, ptr %p, i64 4
          %p3 = getelementptr i32, ptr %p, i64 3
          %1 = ptrtoint ptr %p0 to i32
          %2 = and i32 %1, 4
          %3 = icmp ne i32 %2, 0
          %4 = select i1 %3, i64 0, i64 16
          %5 = select i1 %3, i32 0, i32 4
          %6 = getelementptr i8, ptr %p0, i64 %4
          store i32 %5, ptr %6, align 4
          %7 = zext i32 %2 to i64
          %8 = getelementptr i8, ptr %p0, i64 %7
          %9 = select i1 %3, i32 1, i32 0
          %10 = insertelement <2 x i32> poison, i32 %9, i32 0
          %11 = select i1 %3, i32 2, i32 1
          %12 = insertelement <2 x i32> %10, i32 %11, i32 1
          %13 = getelementptr i8, ptr %8, i64 0
          store <2 x i32> %12, ptr %13, align 8
          %14 = select i1 %3, i32 3, i32 2
          %15 = insertelement <2 x i32> poison, i32 %14, i32 0
          %16 = select i1 %3, i32 4, i32 3
          %17 = insertelement <2 x i32> %15, i32 %16, i32 1
          %18 = getelementptr i8, ptr %8, i64 8
          store <2 x i32> %17, ptr %18, align 8
          ret void
        }
        ");
    }

    #[test]
    fn no_store_passes_a_load_of_the_element() {
        assert!(!paired("load i32, ptr %p").contains("<2 x i32>"));
    }
}
