//! The order in which work-items that run side by side visit a control-flow graph.
//!
//! It is topological, apart from the edges that close loops, and both the nodes of a loop and the
//! nodes that one dominates lie together. Work-items that part therefore meet again as early as they
//! can, and a definition still dominates its uses when nodes that nobody waits at are skipped.

/// A reducible graph's nodes that can be reached from node 0.
pub(super) struct Order {
    pub(super) nodes: Vec<usize>,
    /// For each node of the graph, the header of the innermost loop that holds it.
    pub(super) loop_header: Vec<Option<usize>>,
}

struct Dominators {
    topological: Vec<usize>,
    /// Each node's place in that order.
    rank: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
    /// Each node's nearest, along edges that go forwards.
    dominator: Vec<usize>,
}

fn dominators(successors: &[Vec<usize>]) -> Dominators {
    let count = successors.len();
    let topological = reverse_postorder(successors);
    let mut rank = vec![usize::MAX; count];
    let mut predecessors = vec![Vec::new(); count];
    for (position, &node) in topological.iter().enumerate() {
        rank[node] = position;
        for &next in &successors[node] {
            predecessors[next].push(node);
        }
    }

    let mut dominator = vec![0; count];
    for &node in &topological[1..] {
        let forward = predecessors[node]
            .iter()
            .copied()
            .filter(|&from| rank[from] < rank[node]);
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
        dominator[node] = common.expect("a reachable node has an earlier predecessor");
    }

    Dominators {
        topological,
        rank,
        predecessors,
        dominator,
    }
}

/// Whether every loop has one way in.
pub(super) fn is_reducible(successors: &[Vec<usize>]) -> bool {
    let Dominators {
        topological,
        rank,
        predecessors,
        dominator,
    } = dominators(successors);
    topological.into_iter().all(|header| {
        let mut latches = predecessors[header]
            .iter()
            .copied()
            .filter(|&from| rank[from] >= rank[header]);
        latches.all(|latch| {
            let mut above = std::iter::successors(Some(latch), |&node| Some(dominator[node]));
            above.find(|&node| rank[node] <= rank[header]) == Some(header)
        })
    })
}

pub(super) fn order(successors: &[Vec<usize>]) -> Order {
    let count = successors.len();
    let Dominators {
        topological,
        rank,
        predecessors,
        dominator,
    } = dominators(successors);

    // Outer loops come first, so inner ones overwrite them.
    let mut loop_header = vec![None; count];
    let mut outer_header = vec![None; count];
    for &header in &topological {
        let latches = predecessors[header].iter().copied();
        let mut work: Vec<_> = latches.filter(|&from| rank[from] >= rank[header]).collect();
        if !work.is_empty() {
            outer_header[header] = loop_header[header].replace(header);
        }
        while let Some(node) = work.pop() {
            if loop_header[node].replace(header) != Some(header) {
                work.extend(&predecessors[node]);
            }
        }
    }
    let loops_of =
        |node: usize| std::iter::successors(loop_header[node], |&header| outer_header[header]);

    // A node beyond a loop hangs from that loop's header, after the nodes inside.
    let mut inside = vec![Vec::new(); count];
    let mut beyond = vec![Vec::new(); count];
    for &node in &topological[1..] {
        let left =
            loops_of(dominator[node]).filter(|&header| loops_of(node).all(|own| own != header));
        match left.last() {
            Some(header) => beyond[header].push(node),
            None => inside[dominator[node]].push(node),
        }
    }
    let (mut nodes, mut stack) = (Vec::new(), vec![0]);
    while let Some(node) = stack.pop() {
        nodes.push(node);
        stack.extend(inside[node].iter().chain(&beyond[node]).rev());
    }
    Order { nodes, loop_header }
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let (mut finished, mut stack) = (Vec::new(), vec![(0, 0)]);
    seen[0] = true;
    while let Some((node, visited)) = stack.pop() {
        match successors[node].iter().rev().nth(visited) {
            Some(&next) => {
                stack.push((node, visited + 1));
                if !std::mem::replace(&mut seen[next], true) {
                    stack.push((next, 0));
                }
            }
            None => finished.push(node),
        }
    }
    finished.reverse();
    finished
}

#[cfg(test)]
mod tests {
    use super::{is_reducible, order};

    #[test]
    fn a_loop_with_two_ways_in_is_irreducible() {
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
        assert_eq!(order.nodes, [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(
            order.loop_header,
            [None, Some(1), Some(1), Some(1), None, None, None]
        );
    }

    #[test]
    fn the_arms_of_a_branch_do_not_interleave() {
        let graph = [vec![1, 2], vec![3], vec![4], vec![5], vec![5], vec![]];
        assert_eq!(order(&graph).nodes, [0, 1, 3, 2, 4, 5]);
    }
}
