//! Builds an IVF index: k-means into groups, then k-means within each group into lists.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::{Description, MIDDLE, Node};
use crate::file::{Extent, FileWriter};
use crate::index::kmeans::{Centres, distance2, mean, members};
use crate::index::live_offsets;
use crate::kernel::{Line, PACK, PACK_TAIL};
use crate::vectors::{peak, round, stride};
use crate::{Result, Table, Watch};

/// Sampled rows for each group's centre.
const SAMPLE: usize = 256;
const GROUP_ROUNDS: usize = 20;
const LIST_ROUNDS: usize = 5;

/// A group whose vectors would take more memory than this is cut into pieces.
const GROUP_BYTES: usize = 32 << 20;

/// Allows for the error of the estimated distance to a centre, even where all its rows are equal.
const LEAST_RADIUS: f32 = 0.01;

/// A node ready to be written.
struct Built {
    lines: Vec<Line>,
    members: usize,
    ball: Ball,
}

/// A list, and the offsets of its rows.
type List = (Built, Vec<u32>);

/// Where a node's rows lie.
struct Ball {
    centre: Vec<f32>,
    radius: f32,
}

impl Ball {
    fn round<'a>(points: impl Iterator<Item = &'a [f32]> + Clone, stride: usize) -> Self {
        let centre = mean(points.clone(), stride);
        // The fourth power gives more say to a few outlying rows than the usual second.
        let (sum, count) = points.fold((0.0, 0.0), |(sum, count), point| {
            (sum + distance2(point, &centre).powi(2), count + 1.0)
        });
        Self { centre, radius: (sum / f32::max(count, 1.0)).powf(0.25).max(LEAST_RADIUS) }
    }

    /// The node for this ball, with its members and their labels.
    fn node<'a>(self, members: impl ExactSizeIterator<Item = (&'a [f32], u32)>) -> Built {
        let (centre, count) = (&self.centre, members.len());
        let code_lines = centre.len() / 8;
        let mut lines: Vec<Line> = Vec::with_capacity(
            centre.len() / PACK + count.div_ceil(PACK) * (code_lines + PACK_TAIL),
        );
        lines.extend(bytemuck::cast_slice::<f32, Line>(centre));
        let (mut residual, mut codes) = (vec![0.0; centre.len()], vec![0_u8; centre.len()]);
        for (member, (point, label)) in members.enumerate() {
            if member % PACK == 0 {
                lines.extend(std::iter::repeat_n([0; PACK], code_lines));
                // An infinite bias keeps the padding of the last pack out of every result.
                lines.extend([[0; PACK], [f32::INFINITY.to_bits(); PACK], [0; PACK]]);
            }
            residual
                .iter_mut()
                .zip(point.iter().zip(centre))
                .for_each(|(out, (value, centre))| *out = value - centre);
            let step = (peak(&residual) / (MIDDLE + 0.49)).max(1e-12);
            codes
                .iter_mut()
                .zip(&residual)
                .for_each(|(code, value)| *code = round(value / step + MIDDLE) as u8);
            let mut sums = [0.0; 8];
            for (codes, centre) in codes.as_chunks::<8>().0.iter().zip(centre.as_chunks::<8>().0) {
                (0..8).for_each(|lane| {
                    sums[lane] += (f32::from(codes[lane]) - MIDDLE) * centre[lane]
                });
            }
            let along_centre: f32 = sums.iter().sum();
            let bias = distance2(point, centre) + 2.0 * step * along_centre;
            let words = codes.as_chunks::<8>().0.iter().map(|&codes| {
                let codes = u64::from_le_bytes(codes);
                (codes | codes >> 28) as u32
            });
            let start = lines.len() - code_lines - PACK_TAIL;
            let words = words.chain([step.to_bits(), bias.to_bits(), label]);
            lines[start..]
                .iter_mut()
                .zip(words)
                .for_each(|(line, word)| line[member % PACK] = word);
        }
        Built { lines, members: count, ball: self }
    }

    fn parent_of<'a>(self, children: impl ExactSizeIterator<Item = &'a Ball>) -> Built {
        self.node(children.map(|child| (&child.centre[..], child.radius.to_bits())))
    }
}

/// The rows to index, as offsets from a first position.
struct Source<'a> {
    table: &'a Table,
    start: usize,
    stride: usize,
}

impl Source<'_> {
    fn directions(&self, offsets: &[u32]) -> Result<Vec<f32>> {
        self.table.directions(offsets.iter().map(|&offset| self.start + offset as usize))
    }

    fn groups(&self, offsets: &[u32], count: usize, watch: &dyn Watch) -> Result<Vec<Vec<u32>>> {
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        let stretch = (offsets.len() / (count * SAMPLE)).max(1);
        let sample: Vec<u32> =
            offsets.chunks(stretch).map(|run| run[rng.random_range(0..run.len())]).collect();
        let (centres, _) = Centres::train(
            &self.directions(&sample)?,
            self.stride,
            count,
            GROUP_ROUNDS,
            Some(2.0),
            &mut rng,
        );
        let mut labels = vec![0; offsets.len()];
        labels.par_chunks_mut(2048).zip(offsets.par_chunks(2048)).try_for_each(
            |(labels, offsets)| {
                labels.copy_from_slice(&centres.nearest(&self.directions(offsets)?));
                watch.advance(offsets.len() as u64)
            },
        )?;
        let most = GROUP_BYTES / (4 * self.stride);
        let pieces = |group: Vec<u32>| -> Vec<Vec<u32>> {
            let size = group.len().div_ceil(group.len().div_ceil(most));
            group
                .chunks(size)
                .map(|piece| piece.iter().map(|&index| offsets[index as usize]).collect())
                .collect()
        };
        Ok(members(&labels, count).into_iter().flat_map(pieces).collect())
    }

    /// A group's node, and its lists.
    fn lists(&self, offsets: &[u32], list_rows: usize) -> Result<(Built, Vec<List>)> {
        let points = self.directions(offsets)?;
        let count = offsets.len().div_ceil(list_rows);
        let point = |index: &u32| &points[*index as usize * self.stride..][..self.stride];
        let mut rng = Pcg64Mcg::seed_from_u64(offsets[0].into());
        let (_, labels) = Centres::train(&points, self.stride, count, LIST_ROUNDS, None, &mut rng);
        let list = |indexes: Vec<u32>| {
            let held: Vec<u32> = indexes.iter().map(|&index| offsets[index as usize]).collect();
            (
                Ball::round(indexes.iter().map(point), self.stride)
                    .node(indexes.iter().map(point).zip(held.iter().copied())),
                held,
            )
        };
        let lists: Vec<_> = members(&labels, count).into_iter().map(list).collect();
        let group = Ball::round(points.chunks(self.stride), self.stride)
            .parent_of(lists.iter().map(|(list, _)| &list.ball));
        Ok((group, lists))
    }
}

struct Output {
    file: FileWriter,
    lines: Extent,
    nodes: Vec<Node>,
}

impl Output {
    fn add(&mut self, built: &Built, first_child: u32) -> Result<()> {
        self.nodes.push(Node {
            first_line: self.lines.count::<Line>() as u64,
            members: built.members as u32,
            first_child,
        });
        self.file.extend(&mut self.lines, &built.lines)
    }
}

pub(in crate::index) fn build(
    table: &Table,
    positions: Range<usize>,
    list_rows: usize,
    mut file: FileWriter,
    watch: &dyn Watch,
) -> Result<u64> {
    let source = Source { table, start: positions.start, stride: stride(table.dimension()) };
    let offsets = live_offsets(table, &positions);
    watch.begin(&format!("Indexing {}", table.info().name), 3 * offsets.len() as u64);
    let group_count = ((offsets.len() / list_rows) as f64 * 2.0)
        .sqrt()
        .ceil()
        .clamp(1.0, offsets.len().max(1) as f64) as usize;
    let groups = if offsets.is_empty() {
        Vec::new()
    } else {
        source.groups(&offsets, group_count, watch)?
    };
    drop(offsets);

    let mut out = Output { lines: file.start()?, file, nodes: Vec::new() };
    let mut list_of = vec![0_u32; positions.len()];
    let mut parents = Vec::new();
    for wave in groups.chunks(8 * rayon::current_num_threads()) {
        let build = |group: &Vec<u32>| {
            watch.advance(2 * group.len() as u64).and_then(|()| source.lists(group, list_rows))
        };
        for (group, lists) in
            wave.par_iter().with_max_len(1).map(build).collect::<Result<Vec<_>>>()?
        {
            parents.push((group, out.nodes.len() as u32));
            for (list, held) in lists {
                held.into_iter()
                    .for_each(|offset| list_of[offset as usize] = out.nodes.len() as u32);
                out.add(&list, 0)?;
            }
        }
    }
    let lists = out.nodes.len() as u32;
    parents.iter().try_for_each(|(group, first_child)| out.add(group, *first_child))?;
    let balls = || parents.iter().map(|(group, _)| &group.ball);
    out.add(
        &Ball::round(balls().map(|ball| &ball.centre[..]), source.stride).parent_of(balls()),
        lists,
    )?;
    let description = Description {
        lines: out.lines,
        nodes: out.file.array(&out.nodes)?,
        lists,
        list_of: out.file.array(&list_of)?,
    };
    out.file.finish(&description)
}
