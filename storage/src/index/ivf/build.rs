//! Builds an IVF index: k-means into groups, then k-means within each group into lists.
//!
//! The groups' centres are trained on a sample. Groups are then independent of each other, so they
//! are clustered in parallel, and only a few have their vectors in memory at a time.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::pack::{Ball, EncodedNode};
use super::{IvfDescription, Node};
use crate::file::{ArrayLocation, FileWriter};
use crate::index::coverage::live_offsets;
use crate::index::kmeans::{Centres, KMeansParams, members};
use crate::kernel::Line;
use crate::table_data::TableData;
use crate::vectors::stride;
use crate::{Result, Watch};

/// Sampled rows for each group's centre.
const SAMPLE_PER_GROUP: usize = 256;
const GROUP_ROUNDS: usize = 20;
const LIST_ROUNDS: usize = 5;

/// A group whose vectors would take more memory than this is cut into pieces.
const GROUP_BYTES: usize = 32 << 20;

/// Writes an index over the live rows among some positions, and returns the file's length.
pub(in crate::index) fn build(
    table: &TableData,
    positions: Range<usize>,
    list_rows: usize,
    mut file: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let stride = stride(table.dimension());
    let clusterer = Clusterer { table, first_position: positions.start, stride, list_rows };
    let offsets = live_offsets(table, &positions);

    // A row is one step of progress when it gets its group, and two when it gets its list.
    watch.begin(&format!("Indexing {}", table.info.name), 3 * offsets.len() as u64);
    let groups = clusterer.groups(offsets, watch)?;

    // Lists are written as they are made. Their groups wait, as every list must come first.
    let mut out = NodeWriter { lines: file.start()?, file, nodes: Vec::new() };
    let mut list_of = vec![0_u32; positions.len()];
    let mut group_nodes = Vec::new();
    for wave in groups.chunks(8 * rayon::current_num_threads()) {
        let encode = |offsets: &Vec<u32>| {
            watch.advance(2 * offsets.len() as u64)?;
            clusterer.encode_group(offsets)
        };
        let encoded: Vec<_> = wave.par_iter().with_max_len(1).map(encode).collect::<Result<_>>()?;

        for group in encoded {
            group_nodes.push((group.node, out.next_id()));
            for list in group.lists {
                for offset in list.offsets {
                    list_of[offset as usize] = out.next_id();
                }
                out.add(&list.node, 0)?;
            }
        }
    }

    let lists = out.next_id();
    for (group, first_list) in &group_nodes {
        out.add(group, *first_list)?;
    }

    let group_balls = group_nodes.iter().map(|(group, _)| &group.ball);
    let root_ball = Ball::around(group_balls.clone().map(|ball| &ball.centre[..]), stride);
    out.add(&EncodedNode::parent(root_ball, group_balls), lists)?;

    let description = IvfDescription {
        lines: out.lines,
        nodes: out.file.array(&out.nodes)?,
        lists,
        list_of: out.file.array(&list_of)?,
    };
    out.file.finish(&description)
}

struct EncodedGroup {
    node: EncodedNode,
    lists: Vec<EncodedList>,
}

struct EncodedList {
    node: EncodedNode,
    /// Of its rows.
    offsets: Vec<u32>,
}

/// Clusters rows, which it knows by their offsets from a first position.
struct Clusterer<'a> {
    table: &'a TableData,
    first_position: usize,
    stride: usize,
    /// The average number of rows in a list.
    list_rows: usize,
}

impl Clusterer<'_> {
    fn vectors(&self, offsets: &[u32]) -> Result<Vec<f32>> {
        self.table.directions(offsets.iter().map(|&offset| self.first_position + offset as usize))
    }

    /// Shares rows out among groups.
    fn groups(&self, offsets: Vec<u32>, watch: &dyn Watch) -> Result<Vec<Vec<u32>>> {
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        let lists = offsets.len() / self.list_rows;
        let count = (lists as f64 * 2.0).sqrt().ceil().clamp(1.0, offsets.len() as f64) as usize;

        // One row from each stretch spreads the sample over every year and place.
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        let stretch = (offsets.len() / (count * SAMPLE_PER_GROUP)).max(1);
        let sample: Vec<u32> =
            offsets.chunks(stretch).map(|run| run[rng.random_range(0..run.len())]).collect();

        // Rows outside the sample get centres too. No unit vector is further than 2 from the mean.
        let params = KMeansParams { k: count, rounds: GROUP_ROUNDS, max_radius: Some(2.0) };
        let (centres, _) = Centres::train(&self.vectors(&sample)?, self.stride, params, &mut rng);

        let mut labels = vec![0; offsets.len()];
        let batches = labels.par_chunks_mut(2048).zip(offsets.par_chunks(2048));
        batches.try_for_each(|(labels, offsets)| {
            labels.copy_from_slice(&centres.nearest(&self.vectors(offsets)?));
            watch.advance(offsets.len() as u64)
        })?;

        let max_rows = GROUP_BYTES / (size_of::<f32>() * self.stride);
        let mut groups = Vec::new();
        for cluster in members(&labels, count) {
            let pieces = cluster.len().div_ceil(max_rows);
            for piece in cluster.chunks(cluster.len().div_ceil(pieces)) {
                groups.push(piece.iter().map(|&index| offsets[index as usize]).collect());
            }
        }
        Ok(groups)
    }

    /// Shares a group's rows out among lists.
    fn encode_group(&self, offsets: &[u32]) -> Result<EncodedGroup> {
        let points = self.vectors(offsets)?;
        let count = offsets.len().div_ceil(self.list_rows);

        // A seed of the group's own makes the result the same on any number of threads.
        let mut rng = Pcg64Mcg::seed_from_u64(offsets[0].into());
        let params = KMeansParams { k: count, rounds: LIST_ROUNDS, max_radius: None };
        let (_, labels) = Centres::train(&points, self.stride, params, &mut rng);

        let point = |&index: &u32| &points[index as usize * self.stride..][..self.stride];
        let mut lists = Vec::new();
        for cluster in members(&labels, count) {
            let offsets: Vec<u32> = cluster.iter().map(|&index| offsets[index as usize]).collect();
            let rows = cluster.iter().map(point);
            let ball = Ball::around(rows.clone(), self.stride);
            let node = EncodedNode::new(ball, rows.zip(offsets.iter().copied()));
            lists.push(EncodedList { node, offsets });
        }

        let ball = Ball::around(points.chunks(self.stride), self.stride);
        let node = EncodedNode::parent(ball, lists.iter().map(|list| &list.node.ball));
        Ok(EncodedGroup { node, lists })
    }
}

/// Appends nodes' lines to one array of the file, and keeps the table of nodes.
struct NodeWriter {
    file: FileWriter,
    lines: ArrayLocation,
    nodes: Vec<Node>,
}

impl NodeWriter {
    fn next_id(&self) -> u32 {
        self.nodes.len() as u32
    }

    fn add(&mut self, node: &EncodedNode, first_child: u32) -> Result<()> {
        self.nodes.push(Node {
            first_line: self.lines.count::<Line>() as u64,
            members: node.members as u32,
            first_child,
        });
        self.file.extend(&mut self.lines, &node.lines)
    }
}
