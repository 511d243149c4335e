//! The order in which work-items that run side by side visit a control-flow graph.
//!
//! It is topological, apart from the edges that close loops, and both the blocks of a loop and the
//! blocks that one dominates lie together. Work-items that diverge therefore reconverge as early as they
//! can, and a definition still dominates its uses when blocks that nobody waits at are skipped.

/// A reducible graph's blocks that can be reached from block 0.
pub(super) struct Order {
    pub(super) blocks: Vec<usize>,
    /// For each block of the graph, the header of the innermost loop that holds it.
    pub(super) loop_header: Vec<Option<usize>>,
}

pub(super) struct Dominators {
    pub(super) topological: Vec<usize>,
    /// Each block's place in that order.
    pub(super) rank: Vec<usize>,
    pub(super) predecessors: Vec<Vec<usize>>,
    /// Each block's immediate dominator, counting only the edges that go forwards.
    pub(super) dominator: Vec<usize>,
}

impl Dominators {
    /// The blocks that have an edge back to `header`.
    pub(super) fn latches(&self, header: usize) -> Vec<usize> {
        let all = self.predecessors[header].iter().copied();
        all.filter(|&from| self.rank[from] >= self.rank[header])
            .collect()
    }

    /// Whether every loop has one way in.
    pub(super) fn is_reducible(&self) -> bool {
        self.topological.iter().all(|&header| {
            let mut latches = self.latches(header).into_iter();
            latches.all(|latch| self.dominates(header, latch))
        })
    }

    pub(super) fn dominates(&self, upper: usize, lower: usize) -> bool {
        let mut above = std::iter::successors(Some(lower), |&block| Some(self.dominator[block]));
        above.find(|&block| self.rank[block] <= self.rank[upper]) == Some(upper)
    }
}

pub(super) fn dominators(successors: &[Vec<usize>]) -> Dominators {
    let count = successors.len();
    let topological = reverse_postorder(successors);
    let mut rank = vec![usize::MAX; count];
    let mut predecessors = vec![Vec::new(); count];
    for (position, &block) in topological.iter().enumerate() {
        rank[block] = position;
        for &next in &successors[block] {
            predecessors[next].push(block);
        }
    }

    let mut dominator = vec![0; count];
    for &block in &topological[1..] {
        // From the last to the first, so that many exits from one long chain of blocks climb it only once.
        let all = predecessors[block].iter().copied().rev();
        let forward = all.filter(|&from| rank[from] < rank[block]);
        let common = forward.reduce(|mut left, mut right| {
            while left != right {
                if rank[left] > rank[right] {
                    left = dominator[left];
                } else {
                    right = dominator[right];
                }
            }
            left
        });
        dominator[block] = common.expect("a reachable block has an earlier predecessor");
    }

    Dominators {
        topological,
        rank,
        predecessors,
        dominator,
    }
}

/// The blocks that can be reached, each after its dominators, and with each loop in one piece if the graph is reducible.
pub(crate) fn layout(successors: &[Vec<usize>]) -> Vec<usize> {
    match dominators(successors).is_reducible() {
        true => order(successors).blocks,
        false => reverse_postorder(successors),
    }
}

pub(super) fn order(successors: &[Vec<usize>]) -> Order {
    let (count, tree) = (successors.len(), dominators(successors));
    let (topological, dominator) = (&tree.topological, &tree.dominator);

    // Outer loops come first, so inner ones overwrite them.
    let mut loop_header = vec![None; count];
    let mut outer_header = vec![None; count];
    for &header in topological {
        let mut work = tree.latches(header);
        if !work.is_empty() {
            outer_header[header] = loop_header[header].replace(header);
        }
        while let Some(block) = work.pop() {
            if loop_header[block].replace(header) != Some(header) {
                work.extend(&tree.predecessors[block]);
            }
        }
    }
    let loops_of =
        |block: usize| std::iter::successors(loop_header[block], |&header| outer_header[header]);

    // The order is a walk of the dominator tree, in which a block beyond a loop is made a child of that loop's header,
    // and is visited after the blocks inside.
    let mut inside = vec![Vec::new(); count];
    let mut beyond = vec![Vec::new(); count];
    for &block in &topological[1..] {
        let left =
            loops_of(dominator[block]).filter(|&header| loops_of(block).all(|own| own != header));
        match left.last() {
            Some(header) => beyond[header].push(block),
            None => inside[dominator[block]].push(block),
        }
    }
    let (mut blocks, mut stack) = (Vec::new(), vec![0]);
    while let Some(block) = stack.pop() {
        blocks.push(block);
        stack.extend(inside[block].iter().chain(&beyond[block]).rev());
    }
    Order {
        blocks,
        loop_header,
    }
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let (mut finished, mut stack) = (Vec::new(), vec![(0, 0)]);
    seen[0] = true;
    while let Some((block, visited)) = stack.pop() {
        match successors[block].iter().rev().nth(visited) {
            Some(&next) => {
                stack.push((block, visited + 1));
                if !std::mem::replace(&mut seen[next], true) {
                    stack.push((next, 0));
                }
            }
            None => finished.push(block),
        }
    }
    finished.reverse();
    finished
}

#[cfg(test)]
mod tests {
    use super::{dominators, order};

    #[test]
    fn a_loop_with_two_ways_in_is_irreducible() {
        let is_reducible = |graph: &[Vec<usize>]| dominators(graph).is_reducible();
        assert!(is_reducible(&[vec![1], vec![2], vec![1, 3], vec![]]));
        assert!(!is_reducible(&[vec![1, 2], vec![2], vec![1, 3], vec![]]));
    }

    #[test]
    fn a_loop_ends_before_its_exits_begin() {
        // 1 is the header and 3 the latch; 2 leaves through 4, and 3 through 5.
        let graph = [
            vec![1],
            vec![2],
            vec![4, 3],
            vec![1, 5],
            vec![6],
            vec![6],
            vec![],
        ];
        let order = order(&graph);
        assert_eq!(order.blocks, [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(
            order.loop_header,
            [None, Some(1), Some(1), Some(1), None, None, None]
        );
    }

    #[test]
    fn the_arms_of_a_branch_do_not_interleave() {
        let graph = [vec![1, 2], vec![3], vec![4], vec![5], vec![5], vec![]];
        assert_eq!(order(&graph).blocks, [0, 1, 3, 2, 4, 5]);
    }
}
