//! HeCBench's `page-rank`, on a sparse graph: each page shares out its rank, and then gathers the shares of those that link to it.

use crate::workloads::prelude::*;

const DAMPING: f32 = 0.85;

#[kernel]
#[inline]
fn pagerank_share(item: Item, ranks: &[f32], links_out: &[u32], share: &mut f32) {
    *share = ranks[item.index()] / links_out[item.index()] as f32;
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn pagerank_gather(item: Item, starts: &[u32], sources: &[u32], shares: &[f32], rank: &mut f32) {
    let [first, end] = [0, 1].map(|next| starts[item.index() + next] as usize);
    let gathered: f32 = sources[first..end]
        .iter()
        .map(|&page| shares[page as usize])
        .sum();
    *rank = (1.0 - DAMPING) / item.count() as f32 + DAMPING * gathered;
}

pub const WORKLOAD: Workload = Workload {
    name: "pagerank",
    sizes: Sizes::Large {
        cpu: &[250_000],
        gpu: &[3_000_000],
        tiny: &[301],
    },
    problem: |dims| {
        let (pages, mut starts) = (dims[0], vec![0]);
        for page in 0..pages {
            // Most pages have a few links to them, and some have a hundred.
            starts.push(starts[page] + (2.0 / uniform(1, page, 0.02, 1.0)) as u32);
        }
        let sources = tabulate(starts[pages] as usize, |link| {
            random(2, link) % pages as u32
        });
        let ranks = random_floats(3, pages, 0.0, 2.0 / pages as f32);
        Problem {
            inputs: vec![
                ranks,
                tabulate(pages, |page| 1 + random(4, page) % 14),
                starts,
                sources,
            ],
            outputs: vec![unwritten(pages); 2],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let [shares, ranks] = each_of(outputs);
        pagerank_share::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1],
            &mut shares.cast_mut(),
        )?;
        pagerank_gather::launch(
            queue,
            dims[0],
            &inputs[2],
            &inputs[3],
            &shares.cast(),
            &mut ranks.cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (old_ranks, [shares, ranks]) = (floats(&inputs[0]), each_of(outputs));
        let [links_out, starts, sources] = [1, 2, 3].map(|index| &inputs[index][..]);
        par_items([dims[0]], shares, |item, share| {
            pagerank_share(item, old_ranks, links_out, share)
        });
        let shares = floats(shares);
        par_items([dims[0]], ranks, |item, rank| {
            pagerank_gather(item, starts, sources, shares, rank)
        });
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
