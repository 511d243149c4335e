use super::*;
use crate::testing::with_module;
use aptus_core::symbols::Coordinate;

/// Packs of 8 work-items with consecutive ids.
struct Packs;

impl Scope for Packs {
    fn extent(&self) -> (u32, u32) {
        (8, 2)
    }

    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        let id = Linear {
            lane: 1,
            pack: Some(8),
            zeros: 3,
        };
        (inst.callee == Callee::Aptus(Intrinsic::Coordinate(Coordinate::GlobalId, 0)))
            .then_some(Shape::Linear(id))
    }
}

/// The shape of each named value, and the blocks that run while other work-items wait.
fn facts(ir: &str) -> String {
    with_module(ir, |module| {
        let cfg = Cfg::of_kernel(module);
        let (uniformity, mut text) = (Uniformity::new(module, &cfg, &Packs), String::new());
        let name = |block: usize| cfg.blocks[block].basic_block.value().name();
        for (id, block) in cfg.blocks.iter().enumerate() {
            for waiting in uniformity.waiting(id) {
                text += &format!(
                    "{} runs while others wait at {}\n",
                    name(id),
                    name(waiting.block)
                );
            }
            for id in block.insts.clone() {
                let shape = match uniformity.inst_shape(id) {
                    shape if shape.is_uniform() => "uniform".to_owned(),
                    Shape::Linear(it) => format!("lanes by {}, packs by {:?}", it.lane, it.pack),
                    Shape::Varying => "varying".to_owned(),
                };
                text += &format!("%{}: {shape}\n", cfg.insts[id].value.name());
            }
        }
        text
    })
}

#[test]
fn strides_follow_arithmetic_that_no_lane_can_carry_out_of() {
    let ir = "define void @aptus.kernel(ptr %p, i64 %n) {
          %id = call i64 @aptus.global_id.0()
          %address = getelementptr i32, ptr %p, i64 %id
          %reversed = sub i64 %n, %id
          %row = udiv i64 %id, 16
          %column = urem i64 %id, 16
          %half = udiv i64 %id, 2
          %shifted = add i64 %id, %n
          %shifted_row = udiv i64 %shifted, 16
          ret void
        }";
    insta::assert_snapshot!(facts(ir), @r"
    %id: lanes by 1, packs by Some(8)
    %address: lanes by 4, packs by Some(32)
    %reversed: lanes by -1, packs by Some(-8)
    %row: lanes by 0, packs by None
    %column: lanes by 1, packs by None
    %half: varying
    %shifted: lanes by 1, packs by Some(8)
    %shifted_row: varying
    ");
}

#[test]
fn only_a_divergent_branch_makes_a_phi_of_constants_vary() {
    let ir = "define void @aptus.kernel(i1 %flag) {
          %id = call i64 @aptus.global_id.0()
          br i1 %flag, label %set, label %middle
        set:
          br label %middle
        middle:
          %by_flag = phi i32 [1, %set], [2, %0]
          %is_low = icmp ult i64 %id, 5
          br i1 %is_low, label %low, label %end
        low:
          br label %end
        end:
          %by_id = phi i32 [1, %low], [2, %middle]
          ret void
        }";
    insta::assert_snapshot!(facts(ir), @r"
    %id: lanes by 1, packs by Some(8)
    %by_flag: uniform
    %is_low: varying
    low runs while others wait at end
    %by_id: varying
    ");
}

#[test]
fn a_counter_is_uniform_inside_a_divergent_loop_and_varies_after_it() {
    let ir = "define void @aptus.kernel() {
          %id = call i64 @aptus.global_id.0()
          br label %loop
        loop:
          %count = phi i64 [0, %0], [%next, %loop]
          %next = add i64 %count, 1
          %again = icmp ult i64 %next, %id
          br i1 %again, label %loop, label %end
        end:
          %total = phi i64 [%next, %loop]
          ret void
        }";
    insta::assert_snapshot!(facts(ir), @r"
    %id: lanes by 1, packs by Some(8)
    loop runs while others wait at end
    %count: uniform
    %next: uniform
    %again: varying
    %total: varying
    ");
}
