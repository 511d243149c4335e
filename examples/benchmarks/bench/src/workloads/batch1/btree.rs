//! Rodinia's `b+tree`: each work-item follows a key from the root to its record.

use crate::workloads::prelude::*;

const ORDER: usize = 16;

/// `keys[i]` is the least key under `children[i]`. The children of a leaf are its records.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Node {
    keys: [u32; ORDER],
    children: [u32; ORDER],
}

#[inline]
fn find(nodes: &[Node], height: u32, key: u32) -> Option<u32> {
    let mut node = &nodes[0];
    for _ in 1..height {
        let slot = node.keys[1..]
            .iter()
            .take_while(|&&least| least <= key)
            .count();
        node = &nodes[node.children[slot] as usize];
    }
    let slot = node.keys.iter().position(|&stored| stored == key)?;
    Some(node.children[slot])
}

#[kernel]
#[inline]
fn btree(item: Item, height: u32, nodes: &[Node], keys: &[u32], record: &mut u32) {
    *record = find(nodes, height, keys[item.index()]).unwrap_or(0);
}

/// A full tree of the even keys, level by level.
fn tree(height: u32) -> Words {
    let mut words = Vec::new();
    for level in 0..height {
        let (count, span) = (ORDER.pow(level), 2 * ORDER.pow(height - level - 1));
        let next_level = words.len() / (2 * ORDER) + count;
        words.extend(array_of(count, |node| Node {
            keys: std::array::from_fn(|slot| ((node * ORDER + slot) * span) as u32),
            children: std::array::from_fn(|slot| (next_level + node * ORDER + slot) as u32),
        }));
    }
    words
}

pub const WORKLOAD: Workload = Workload {
    name: "btree",
    sizes: Sizes::Large {
        cpu: &[200_000, 5],
        gpu: &[6_000_000, 5],
        tiny: &[1003, 3],
    },
    problem: |dims| Problem {
        inputs: vec![
            tree(dims[1] as u32),
            tabulate(dims[0], |i| {
                random(1, i) % (2 * ORDER.pow(dims[1] as u32)) as u32
            }),
        ],
        outputs: vec![unwritten(dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        btree::launch(
            queue,
            dims[0],
            dims[1] as u32,
            &inputs[0].cast(),
            &inputs[1],
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let nodes = cast_slice(&inputs[0]);
        par_items([dims[0]], &mut outputs[0], |item, record| {
            btree(item, dims[1] as u32, nodes, &inputs[1], record)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
