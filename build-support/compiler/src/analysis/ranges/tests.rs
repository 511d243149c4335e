//! Each test gives a kernel's checks, and asserts which are provable and in which launches the proof holds.

use super::provable_checks;
use crate::analysis::cfg::{Cfg, Exit, canonicalise};
use crate::testing::{kernel, with_module};
use aptus_core::abi::ParamKind::{Slice, Value};
use aptus_core::proof::{Given, Proof};

/// The sites of the provable checks, and the proof, of a kernel that takes a slice and a `u32`.
///
/// `body` can use the global id `%i`, the `u32` as `%n`, and the labels `%panic0`, `%panic1` and `%done`.
fn analyse(body: &str) -> (Vec<u32>, Proof) {
    let ir = format!(
        "define void @aptus.kernel(ptr %data, i64 %len, ptr %value, i64 %unused) {{
        entry:
          %i = call i64 @aptus.global_id.0()
          %word = load i32, ptr %value
          %n = zext i32 %word to i64
          {body}
        panic0:
          call void @aptus.panic(i32 0)
          unreachable
        panic1:
          call void @aptus.panic(i32 1)
          unreachable
        done:
          ret void
        }}"
    );
    with_module(&ir, |module| {
        canonicalise(module).unwrap();
        let cfg = Cfg::of_kernel(module);
        let found = provable_checks(module, &cfg, &kernel(&[Slice, Value]));
        let site = |&block: &usize| match cfg.blocks[block].exit {
            Exit::Check { site, .. } => site,
            _ => panic!("block {block} has no check"),
        };
        (found.blocks.iter().map(site).collect(), found.proof)
    })
}

/// The shortest slice for which the proof holds, in a launch of `items` work-items in groups of 4.
fn least_len(proof: &Proof, items: u64, n: u64) -> Option<u64> {
    (0..1000).find(|&len| {
        let given = |given| match given {
            Given::GlobalSize(0) => items,
            Given::LocalSize(0) => 4,
            Given::Len(0) => len,
            Given::Word(1, 0) => n,
            other => panic!("the launch has no {other:?}"),
        };
        proof.holds(given, &mut Vec::new())
    })
}

/// The proof that `%index`, which `body` defines, is within the slice.
fn proof_of_index(body: &str) -> Proof {
    let (sites, proof) = analyse(&format!(
        "{body}
        %ok = icmp ult i64 %index, %len
        br i1 %ok, label %done, label %panic0"
    ));
    assert_eq!(sites, [0]);
    proof
}

#[test]
fn an_index_follows_from_ids_and_value_parameters() {
    let proof = proof_of_index(
        "%row = mul i64 %i, %n
        %index = add i64 %row, 2",
    );
    assert_eq!(least_len(&proof, 8, 10), Some(73));
}

#[test]
fn group_and_local_ids_follow_from_the_sizes() {
    let group = proof_of_index("%index = call i64 @aptus.group_id.0()");
    assert_eq!(least_len(&group, 24, 0), Some(6));
    let local = proof_of_index("%index = call i64 @aptus.local_id.0()");
    assert_eq!(least_len(&local, 24, 0), Some(4));
}

#[test]
fn a_branch_narrows_the_range() {
    let proof = proof_of_index(
        "%is_first = icmp eq i64 %i, 0
        br i1 %is_first, label %done, label %inner
        inner:
        %index = add i64 %i, -1",
    );
    assert_eq!(least_len(&proof, 8, 0), Some(7));
}

#[test]
fn a_minimum_or_a_select_clamps_the_range() {
    let minimum = "%index = call i64 @llvm.umin.i64(i64 %i, i64 %n)";
    let select = "%is_less = icmp ult i64 %i, %n
        %index = select i1 %is_less, i64 %i, i64 %n";
    for body in [minimum, select] {
        assert_eq!(least_len(&proof_of_index(body), 100, 5), Some(6));
    }
}

#[test]
fn a_counted_loop_ends_at_its_limit() {
    let (sites, proof) = analyse(
        "br label %loop
        loop:
          %k = phi i64 [ 0, %entry ], [ %next, %latch ]
          %ok = icmp ult i64 %k, %len
          br i1 %ok, label %latch, label %panic0
        latch:
          %next = add i64 %k, 1
          %is_last = icmp eq i64 %next, %n
          br i1 %is_last, label %done, label %loop",
    );
    assert_eq!(sites, [0]);
    assert_eq!(least_len(&proof, 1, 12), Some(12));
    // With a limit of zero, the counter passes it and goes on.
    assert_eq!(least_len(&proof, 1, 0), None);
}

#[test]
fn the_proof_fails_in_a_launch_where_an_index_wraps() {
    let proof = proof_of_index(
        "%last = add i64 %n, -1
        %index = add i64 %last, %i",
    );
    assert_eq!(least_len(&proof, 8, 1), Some(8));
    assert_eq!(least_len(&proof, 8, 0), None);
}

#[test]
fn an_index_from_memory_is_left_out_of_the_proof() {
    let (sites, proof) = analyse(
        "%ok = icmp ult i64 %i, %len
        br i1 %ok, label %gather, label %panic0
        gather:
          %index = load i64, ptr %data
          %is_outside = icmp uge i64 %index, %len
          br i1 %is_outside, label %panic1, label %done",
    );
    assert_eq!(sites, [0]);
    assert_eq!(least_len(&proof, 8, 0), Some(8));
}

#[test]
fn what_one_arm_assumes_is_forgotten_where_the_arms_join() {
    let proof = proof_of_index(
        "%is_small = icmp ult i64 %i, 3
        br i1 %is_small, label %small, label %join
        small:
          br label %join
        join:
          %index = add i64 %i, 0",
    );
    assert_eq!(least_len(&proof, 8, 0), Some(8));
}
