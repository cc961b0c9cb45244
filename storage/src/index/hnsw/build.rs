//! Builds an HNSW index in batches. A batch's nodes find their neighbours in parallel in the graph
//! as it stands, and only then are linked in, so there are no locks and one possible result.

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::explore::{Beam, Explorer, Graph, MOST_LINKS, Near};
use super::{Description, LAYER_BITS, NONE, Shape};
use crate::file::FileWriter;
use crate::index::live_offsets;
use crate::kernel::{FINE, prefetch};
use crate::vectors::{round, stride};
use crate::{BLOCK, Kernels, Result, Rows, Table, Watch};

/// The most nodes in a batch, for each thread to be worth waking.
const BATCH: usize = 256;

/// A finer step could make a squared distance overflow.
const LEAST_STEP: f32 = FINE as f32 / 14_000.0;

struct Draft {
    shape: Shape,
    /// Whole cache lines, so that no row of codes straddles two more than it must.
    codes: Vec<i8>,
    first_code: usize,
    layers: Vec<Vec<u32>>,
}

thread_local! {
    static SCRATCH: RefCell<(Explorer, Beam)> = RefCell::default();
}

impl Graph for Draft {
    fn nodes(&self) -> usize {
        self.layers[0].len() / (2 * self.shape.links as usize)
    }

    #[inline]
    fn links(&self, layer: usize, node: u32) -> Result<&[u32]> {
        Ok(Shape::links_in(layer, &self.layers[layer][self.shape.words(layer, node)]))
    }

    #[inline]
    fn expect(&self, layer: usize, node: u32) {
        prefetch(&self.layers[layer][self.shape.words(layer, node)]);
    }

    #[inline]
    fn distances(&self, query: &[i16], nodes: &[u32], out: &mut [i32]) -> Result<()> {
        nodes.iter().for_each(|&node| prefetch(self.row(node)));
        Kernels::best().distances(query, &self.codes[self.first_code..], nodes, out);
        Ok(())
    }
}

/// A node's links in one layer.
type Links = (usize, u32, Vec<u32>);

impl Draft {
    fn encode(
        table: &Table,
        positions: &Range<usize>,
        links: u32,
        watch: &dyn Watch,
    ) -> Result<Self> {
        let stride = stride(table.dimension());
        let blocks = table.all().within(positions.clone());
        let directions = |block| {
            watch.advance(0).and_then(|()| {
                table.directions(
                    Vec::from_iter(Rows::of(std::slice::from_ref(block)).positions()).into_iter(),
                )
            })
        };
        let widen = |mut ranges: Vec<(f32, f32)>, more: &mut dyn Iterator<Item = (f32, f32)>| {
            ranges
                .iter_mut()
                .zip(more)
                .for_each(|(range, (low, high))| *range = (range.0.min(low), range.1.max(high)));
            ranges
        };
        let none = || vec![(1.0_f32, -1.0_f32); stride];
        let of_block = |block| {
            Result::Ok(directions(block)?.chunks(stride).fold(none(), |ranges, row| {
                widen(ranges, &mut row.iter().map(|&axis| (axis, axis)))
            }))
        };
        let ranges = blocks
            .par_iter()
            .map(of_block)
            .try_reduce(none, |a, b| Ok(widen(a, &mut b.into_iter())))?;
        let step = ranges.iter().map(|(low, high)| (high - low) / 254.0).fold(LEAST_STEP, f32::max);
        let shape = Shape {
            origin: ranges.iter().map(|(low, high)| (low + high) / 2.0).collect(),
            step,
            links,
        };

        let mut codes = vec![0; positions.len() * stride + 64];
        let first_code = codes.as_ptr().align_offset(64).min(64);
        codes[first_code..].par_chunks_exact_mut(BLOCK * stride).enumerate().try_for_each(
            |(index, codes)| {
                let start = positions.start + index * BLOCK;
                for block in table.all().within(start..start + BLOCK) {
                    for (position, row) in
                        Rows::of(&[*block]).positions().zip(directions(block)?.chunks(stride))
                    {
                        let axes = row
                            .iter()
                            .zip(&shape.origin)
                            .map(|(axis, origin)| round((axis - origin) / step) as i8);
                        codes[(position - start) * stride..]
                            .iter_mut()
                            .zip(axes)
                            .for_each(|(code, axis)| *code = axis);
                    }
                }
                Result::Ok(())
            },
        )?;
        Ok(Self {
            layers: vec![vec![NONE; positions.len() * 2 * links as usize]],
            shape,
            codes,
            first_code,
        })
    }

    #[inline]
    fn row(&self, node: u32) -> &[i8] {
        let stride = self.shape.origin.len();
        &self.codes[self.first_code + node as usize * stride..][..stride]
    }

    fn query(&self, node: u32, out: &mut Vec<i16>) {
        out.clear();
        out.extend(self.row(node).iter().map(|&code| i16::from(code) * FINE));
    }

    /// Chains each row to the next with the same codes, and returns the first of each chain.
    fn chain_copies(&mut self, rows: Vec<u32>) -> Vec<u32> {
        let mut sorted: Vec<(u32, u32)> = rows
            .into_par_iter()
            .map(|row| (crc32fast::hash(bytemuck::cast_slice(self.row(row))), row))
            .collect();
        sorted.par_sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| (self.row(a.1), a.1).cmp(&(self.row(b.1), b.1)))
        });
        let mut firsts = Vec::from_iter(sorted.first().map(|first| first.1));
        for pair in sorted.windows(2) {
            match pair[0].0 == pair[1].0 && self.row(pair[0].1) == self.row(pair[1].1) {
                true => self.layers[0][self.shape.words(0, pair[0].1).end - 1] = pair[1].1,
                false => firsts.push(pair[1].1),
            }
        }
        firsts.par_sort_unstable();
        firsts
    }

    /// Of some nodes in order of distance, each that is nearer than it is to any chosen before it.
    fn diverse(&self, candidates: &[Near], most: usize) -> Vec<u32> {
        let (mut chosen, mut query, mut distances) = (Vec::with_capacity(most), Vec::new(), [0; 4]);
        for candidate in candidates {
            self.query(candidate.node(), &mut query);
            let shadows = |four: &[u32]| {
                let distances = &mut distances[..four.len()];
                Kernels::best().distances(&query, &self.codes[self.first_code..], four, distances);
                distances.iter().any(|&distance| (distance as u32) < candidate.distance())
            };
            if !chosen.chunks(4).any(shadows) {
                chosen.push(candidate.node());
            }
            if chosen.len() == most {
                break;
            }
        }
        chosen
    }

    fn capacity(&self, layer: usize) -> usize {
        self.shape.words(layer, 0).len() - usize::from(layer == 0)
    }

    fn neighbours(&self, node: u32, entry: (u32, usize), width: usize) -> Result<Vec<Links>> {
        SCRATCH.with_borrow_mut(|(explorer, beam)| {
            let (mut query, top) = (Vec::new(), level(node).min(entry.1));
            self.query(node, &mut query);
            let mut start = explorer.descend(self, &query, entry, top, &[])?;
            let in_layer = |layer| {
                explorer.explore(self, &query, layer, &[start], &[], beam.reset(width))?;
                let mut nearest = Vec::from_iter(beam.nearest.drain());
                nearest.sort_unstable();
                start = nearest[0];
                Ok((layer, node, self.diverse(&nearest, self.capacity(layer))))
            };
            (0..=top).rev().map(in_layer).collect()
        })
    }

    /// A node's links with some more, thinned if there are then too many.
    fn with_more(&self, layer: usize, node: u32, more: impl Iterator<Item = u32>) -> Result<Links> {
        let mut links = Vec::from_iter(
            self.links(layer, node)?.iter().copied().take_while(|&link| link != NONE).chain(more),
        );
        if links.len() > self.capacity(layer) {
            let (mut query, mut distances) = (Vec::new(), vec![0; links.len()]);
            self.query(node, &mut query);
            self.distances(&query, &links, &mut distances)?;
            let mut candidates = Vec::from_iter(
                links
                    .iter()
                    .zip(distances)
                    .map(|(&link, distance)| Near::new(distance as u32, link)),
            );
            candidates.sort_unstable();
            links = self.diverse(&candidates, self.capacity(layer));
        }
        Ok((layer, node, links))
    }

    fn set(&mut self, (layer, node, links): &Links) {
        let start = self.shape.words(*layer, *node).start;
        let capacity = self.capacity(*layer);
        let (used, unused) = self.layers[*layer][start..start + capacity].split_at_mut(links.len());
        used.copy_from_slice(links);
        unused.fill(NONE);
    }

    fn insert(&mut self, batch: &[u32], entry: (u32, usize), width: usize) -> Result<()> {
        let found: Vec<Vec<Links>> = batch
            .par_iter()
            .map(|&node| self.neighbours(node, entry, width))
            .collect::<Result<_>>()?;
        found.iter().flatten().for_each(|links| self.set(links));
        let mut back = Vec::from_iter(found.iter().flatten().flat_map(|(layer, node, links)| {
            links.iter().map(move |&to| (*layer as u32, to, *node))
        }));
        back.sort_unstable();
        let groups = back.par_chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        let changed: Vec<Links> = groups
            .map(|new| self.with_more(new[0].0 as usize, new[0].1, new.iter().map(|link| link.2)))
            .collect::<Result<_>>()?;
        changed.iter().for_each(|links| self.set(links));
        Ok(())
    }
}

/// The highest layer that a node may be in.
fn level(node: u32) -> usize {
    node.trailing_zeros() as usize / LAYER_BITS
}

pub(in crate::index) fn build(
    table: &Table,
    positions: Range<usize>,
    links: u32,
    width: usize,
    mut out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let rows = live_offsets(table, &positions);
    watch.begin(&format!("Indexing {}", table.info().name), rows.len() as u64);
    let mut draft = Draft::encode(table, &positions, links.clamp(2, MOST_LINKS as u32 / 2), watch)?;
    let mut nodes = draft.chain_copies(rows);
    let top = (positions.len().max(1).ilog2() as usize / LAYER_BITS)
        .min(nodes.iter().map(|&node| level(node)).max().unwrap_or(0));
    draft.layers.extend(
        (1..=top).map(|layer| vec![NONE; draft.shape.words(layer, positions.len() as u32).end]),
    );
    nodes.sort_by_key(|&node| std::cmp::Reverse(level(node).min(top)));

    // Layers are filled from the top down. Within one, a batch takes the next node from each of
    // several long stretches: its nodes are far apart, and each is beside one just worked on.
    let mut inserted = 1;
    for nodes_of_layer in
        nodes.get(1..).unwrap_or_default().chunk_by(|&a, &b| level(a).min(top) == level(b).min(top))
    {
        let stretch = nodes_of_layer.len().div_ceil((inserted / 16).clamp(1, BATCH));
        for step in 0..stretch {
            let batch = Vec::from_iter(nodes_of_layer.iter().skip(step).step_by(stretch).copied());
            draft.insert(&batch, (nodes[0], top), width)?;
            watch.advance(batch.len() as u64)?;
        }
        inserted += nodes_of_layer.len();
    }

    let codes =
        out.array(&draft.codes[draft.first_code..][..positions.len() * draft.shape.origin.len()])?;
    let layers = draft
        .layers
        .iter()
        .filter(|_| !nodes.is_empty())
        .map(|layer| out.array(layer))
        .collect::<Result<_>>()?;
    out.finish(&Description {
        shape: draft.shape,
        codes,
        layers,
        entry: nodes.first().copied().unwrap_or(NONE),
    })
}
