use super::*;
use crate::testing::with_module;

/// One line for each block of the canonical kernel: its name in `ir`, its number of instructions, and its exit.
fn listing(ir: &str) -> String {
    with_module(ir, |module| {
        canonicalise(module).unwrap();
        let line = |(id, block): (BlockId, &Block)| {
            let exit = match block.exit {
                Exit::Jump(_) => "jump".to_owned(),
                Exit::Branch { .. } => "branch".to_owned(),
                Exit::Check { expected, site, .. } => {
                    format!("panic {site} unless {expected}, then")
                }
                Exit::Barrier(_) => "barrier".to_owned(),
                Exit::Panic(_) | Exit::Unreachable => "stop".to_owned(),
                Exit::Finish => return format!("{id}: finish\n"),
            };
            let (name, next) = (block.basic_block.value().name(), block.exit.successors());
            format!("{id}: {} of {name}, {exit} {next:?}\n", block.insts.len())
        };
        Cfg::of_kernel(module)
            .blocks
            .iter()
            .enumerate()
            .map(line)
            .collect()
    })
}

#[test]
fn a_barrier_ends_a_block_and_a_branch_to_a_panic_is_a_check() {
    let ir = "define void @aptus.kernel(ptr %p, i1 %fits) {
        entry:
          call void @llvm.assume(i1 true)
          call void @aptus.barrier()
          br i1 %fits, label %write, label %report
        report:
          store i8 0, ptr %p
          br label %panic
        panic:
          call void @aptus.panic(i32 3)
          unreachable
        write:
          store i8 1, ptr %p
          ret void
        }";
    insta::assert_snapshot!(listing(ir), @r"
    0: 1 of entry, barrier [1]
    1: 0 of entry, panic 3 unless true, then [2]
    2: 1 of write, jump [3]
    3: finish
    ");
}

#[test]
fn a_loop_with_two_ways_in_gets_one_header() {
    let ir = "define void @aptus.kernel(ptr %p, i1 %c) {
          br i1 %c, label %one, label %other
        one:
          store volatile i8 1, ptr %p
          br label %other
        other:
          %again = load volatile i1, ptr %p
          br i1 %again, label %one, label %end
        end:
          ret void
        }";
    with_module(ir, |module| {
        canonicalise(module).unwrap();
        let cfg = Cfg::of_kernel(module);
        let [blocks] = &Vec::from_iter(cfg.loops())[..] else {
            panic!("there is not one loop")
        };
        let is_entry = |&id: &BlockId| {
            cfg.blocks[id]
                .predecessors
                .iter()
                .any(|from| !blocks.contains(from))
        };
        assert_eq!(
            Vec::from_iter(blocks.clone().filter(is_entry)),
            [*blocks.start()]
        );
    });
}
