//! Builds an HNSW index in batches. A batch's nodes find their neighbours in parallel in the graph
//! as it stands, and only then are linked in, so there are no locks and one possible result.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::beam::{Beam, Neighbour, retain_within};
use super::quantise::{CodeTable, fit_shape};
use super::walk::{EntryPoint, Graph, Layer, MAX_LINKS, Visitor, WalkQuery, Walker};
use super::{GraphShape, HnswDescription, LAYER_BITS, NO_NODE, codes_as_query, level};
use crate::file::FileWriter;
use crate::index::coverage::live_offsets;
use crate::matrix::Matrix;
use crate::table_data::TableData;
use crate::{Kernels, Result, Watch};

/// The most nodes in a batch, for each thread to be worth waking.
const BATCH: usize = 256;

thread_local! {
    static BUFFERS: RefCell<(Walker, LinkCandidates)> = RefCell::default();
}

pub(in crate::index) struct BuildParams {
    /// A node's links in the upper layers.
    pub links: u32,
    /// How many candidates are considered for a new node's links.
    pub beam_width: usize,
}

/// Writes an index over the live rows among some positions, and returns the file's length.
pub(in crate::index) fn build(
    table: &TableData,
    positions: Range<usize>,
    params: BuildParams,
    mut out: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let rows = live_offsets(table, &positions);
    watch.begin(&format!("Indexing {}", table.info.name), rows.len() as u64);

    // The lowest layer has twice the links.
    let links = params.links.clamp(2, MAX_LINKS as u32 / 2);
    let shape = fit_shape(table, &positions, links, watch)?;
    let mut graph = GraphBuilder {
        codes: CodeTable::encode(table, &positions, &shape, watch)?,
        layers: vec![vec![NO_NODE; positions.len() * 2 * links as usize]],
        shape,
        beam_width: params.beam_width,
    };
    let mut nodes = graph.chain_copies(rows);

    // Offset 0 would rise through every layer, so the number of offsets limits them too.
    let highest_level = nodes.iter().map(|&node| level(node)).max().unwrap_or(0);
    let top = highest_level.min(positions.len().max(1).ilog2() as usize / LAYER_BITS);
    for layer in 1..=top {
        let words = graph.shape.words(layer, positions.len() as u32).end;
        graph.layers.push(vec![NO_NODE; words]);
    }

    nodes.sort_by_key(|&node| Reverse(level(node).min(top)));
    if let Some((&first, rest)) = nodes.split_first() {
        graph.insert_all(rest, EntryPoint { node: first, layer: top }, watch)?;
    } else {
        graph.layers.clear();
    }

    let codes = out.array(graph.codes.all())?;
    let layers = graph.layers.iter().map(|layer| out.array(layer)).collect::<Result<_>>()?;
    let entry = nodes.first().copied().unwrap_or(NO_NODE);
    out.finish(&HnswDescription { shape: graph.shape, codes, layers, entry })
}

/// The graph in memory, laid out as it will be in the file.
struct GraphBuilder {
    shape: GraphShape,
    codes: CodeTable,
    layers: Vec<Vec<u32>>,
    beam_width: usize,
}

/// A node's links in one layer.
struct NodeLinks {
    layer: usize,
    node: u32,
    links: Vec<u32>,
}

/// A link from a node of the graph back to a new one that chose it. Ordered by the older node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BackLink {
    layer: u32,
    from: u32,
    to: u32,
}

/// The nodes that a walk finds round a new one.
#[derive(Default)]
struct LinkCandidates {
    beam: Beam,
    nodes: Vec<Neighbour>,
}

impl Visitor for LinkCandidates {
    #[inline]
    fn limit(&self) -> u32 {
        self.beam.limit()
    }

    #[inline]
    fn found(&mut self, nodes: &[Neighbour]) {
        self.beam.offer(nodes.iter().map(|near| near.distance()));
        self.nodes.extend_from_slice(nodes);
    }
}

impl Graph for GraphBuilder {
    #[inline]
    fn codes(&self) -> Result<Matrix<'_, i8>> {
        Ok(Matrix::in_memory(self.codes.all(), self.shape.stride()))
    }

    #[inline]
    fn layer(&self, number: usize) -> Result<Layer<'_>> {
        let words = Matrix::in_memory(&self.layers[number], self.shape.width(number));
        Ok(Layer { number, words })
    }
}

impl GraphBuilder {
    /// Chains each row to the next with the same codes, and returns the first of each chain.
    fn chain_copies(&mut self, rows: Vec<u32>) -> Vec<u32> {
        // Sorting brings copies together, in order. The hash spares most comparisons of codes.
        let codes = &self.codes;
        let hash = |row| crc32fast::hash(bytemuck::cast_slice(codes.row(row)));
        let mut sorted: Vec<(u32, u32)> =
            rows.into_par_iter().map(|row| (hash(row), row)).collect();
        sorted.par_sort_unstable_by(|&(a_hash, a), &(b_hash, b)| {
            a_hash.cmp(&b_hash).then_with(|| (codes.row(a), a).cmp(&(codes.row(b), b)))
        });

        let are_copies = |&(a_hash, a): &(u32, u32), &(b_hash, b): &(u32, u32)| {
            a_hash == b_hash && codes.row(a) == codes.row(b)
        };
        let mut firsts = Vec::new();
        for chain in sorted.chunk_by(are_copies) {
            let (_, mut previous) = chain[0];
            firsts.push(previous);
            for &(_, row) in &chain[1..] {
                let last_word = self.shape.words(0, previous).end - 1;
                self.layers[0][last_word] = row;
                previous = row;
            }
        }
        firsts.par_sort_unstable();
        firsts
    }

    /// Adds nodes, given from the top layer down, to a graph that has only its entry point.
    fn insert_all(&mut self, nodes: &[u32], entry: EntryPoint, watch: &dyn Watch) -> Result<()> {
        let top_layer = |node: u32| level(node).min(entry.layer);
        let mut inserted = 1;
        for nodes_of_layer in nodes.chunk_by(|&a, &b| top_layer(a) == top_layer(b)) {
            // The nodes of a batch cannot find each other, so it is kept small beside the graph.
            let batch_size = (inserted / 16).clamp(1, BATCH);

            // A batch takes the next node from each of several long stretches: its nodes are far
            // apart, and each is beside one just worked on.
            let stretch = nodes_of_layer.len().div_ceil(batch_size);
            for step in 0..stretch {
                let batch: Vec<u32> =
                    nodes_of_layer.iter().skip(step).step_by(stretch).copied().collect();
                self.insert_batch(&batch, entry)?;
                watch.advance(batch.len() as u64)?;
            }
            inserted += nodes_of_layer.len();
        }
        Ok(())
    }

    fn insert_batch(&mut self, batch: &[u32], entry: EntryPoint) -> Result<()> {
        let chosen: Vec<Vec<NodeLinks>> =
            batch.par_iter().map(|&node| self.choose_links(node, entry)).collect::<Result<_>>()?;
        let mut back_links = Vec::new();
        for new in chosen.iter().flatten() {
            self.set_links(new);
            let back_link = |&from: &u32| BackLink { layer: new.layer as u32, from, to: new.node };
            back_links.extend(new.links.iter().map(back_link));
        }

        // Each older node takes all its new links at once, so one thread alone decides them.
        back_links.sort_unstable();
        let changed: Vec<NodeLinks> = back_links
            .par_chunk_by(|a, b| (a.layer, a.from) == (b.layer, b.from))
            .map(|of_node| self.with_back_links(of_node))
            .collect::<Result<_>>()?;
        for links in &changed {
            self.set_links(links);
        }
        Ok(())
    }

    /// A new node's links in each of its layers.
    fn choose_links(&self, node: u32, entry: EntryPoint) -> Result<Vec<NodeLinks>> {
        BUFFERS.with_borrow_mut(|(walker, candidates)| {
            let mut codes = Vec::new();
            codes_as_query(self.codes.row(node), &mut codes);
            let query = WalkQuery { codes: &codes, excluded: &[] };

            let top_layer = level(node).min(entry.layer);
            let mut start = walker.descend(self, query, entry, top_layer)?;
            let mut chosen = Vec::with_capacity(top_layer + 1);
            for layer in (0..=top_layer).rev() {
                candidates.beam.reset(self.beam_width);
                candidates.nodes.clear();
                walker.explore(self, query, layer, &[start], candidates)?;

                let nearest = &mut candidates.nodes;
                retain_within(nearest, candidates.beam.limit());
                nearest.sort_unstable();

                // The beam had room for the start, so it is not empty.
                start = nearest[0];
                let links = self.select_diverse(nearest, self.capacity(layer));
                chosen.push(NodeLinks { layer, node, links });
            }
            Ok(chosen)
        })
    }

    /// One node's links with some more, thinned if there are then too many.
    fn with_back_links(&self, back_links: &[BackLink]) -> Result<NodeLinks> {
        let layer = back_links[0].layer as usize;
        let node = back_links[0].from;
        let old = self.layer(layer)?.links(node)?.iter().copied();
        let mut links: Vec<u32> = old.chain(back_links.iter().map(|link| link.to)).collect();

        if links.len() > self.capacity(layer) {
            let mut query = Vec::new();
            codes_as_query(self.codes.row(node), &mut query);
            let mut candidates = self.measure(&query, &links)?;
            candidates.sort_unstable();
            links = self.select_diverse(&candidates, self.capacity(layer));
        }
        Ok(NodeLinks { layer, node, links })
    }

    /// HNSW's rule for choosing links, from candidates in order of their distance from a node. One
    /// that is nearer to a chosen candidate than to the node is left out, so links point all ways.
    fn select_diverse(&self, candidates: &[Neighbour], max_links: usize) -> Vec<u32> {
        let mut chosen = Vec::with_capacity(max_links);
        let mut query = Vec::new();
        let mut distances = [0; 4];
        for candidate in candidates {
            codes_as_query(self.codes.row(candidate.node()), &mut query);

            // The kernel measures four rows at once, and any one that is nearer settles it.
            let has_nearer = |four: &[u32]| {
                let distances = &mut distances[..four.len()];
                Kernels::best().distances(&query, self.codes.all(), four, distances);
                distances.iter().any(|&distance| (distance as u32) < candidate.distance())
            };
            if !chosen.chunks(4).any(has_nearer) {
                chosen.push(candidate.node());
            }
            if chosen.len() == max_links {
                break;
            }
        }
        chosen
    }

    /// How many links a node has room for.
    fn capacity(&self, layer: usize) -> usize {
        self.shape.width(layer) - usize::from(layer == 0)
    }

    fn set_links(&mut self, NodeLinks { layer, node, links }: &NodeLinks) {
        let start = self.shape.words(*layer, *node).start;
        let end = start + self.capacity(*layer);
        let (used, unused) = self.layers[*layer][start..end].split_at_mut(links.len());
        used.copy_from_slice(links);
        unused.fill(NO_NODE);
    }
}
