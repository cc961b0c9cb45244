//! The IVF index: a root, groups and lists, each node holding its members at 4 bits an axis.
//!
//! A search visits nodes nearest first. It skips a node when the distance to its centre, less a
//! calibrated share of its radius, exceeds the distance to the k-th best row found. That rule needs
//! no count of probes, and reaches further by itself when a filter puts the matches far away.
//! The share is then checked against the hits, in `widen`.
//!
//! A member of a node with centre `c` is stored as its residual `r`, its difference from `c`. Its
//! squared distance from a query `q` is `|q - c|^2 + (|r|^2 + 2 r.c) - 2 q.r`. The first term is
//! the same for the whole node, the second is stored as the member's **bias**, and the third is one
//! dot product with its codes. So a search needs no more than a kernel call for each node.

mod build;
mod frontier;
mod pack;
mod search;
mod sieve;
mod sketch;
mod widen;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rkyv::{Archive, Deserialize, Serialize};

pub(super) use self::build::build;
use self::sketch::Slot;
use super::kmeans::squared_distance;
use super::request::TrialQuery;
use crate::Result;
use crate::by_id::ById;
use crate::calibration::SearchEffort;
use crate::file::{ArrayLocation, MappedFile};
use crate::kernel::{Line, PACK, PACK_TAIL};

/// The middle of the 4-bit codes, which stands for zero.
const MIDDLE: f32 = 7.5;

#[derive(Debug, Archive, Serialize, Deserialize)]
struct IvfDescription {
    /// Every node's centre and packs.
    lines: ArrayLocation,
    /// The lists, then the groups, then the root.
    nodes: ArrayLocation,
    /// How many of the nodes are lists.
    lists: u32,
    /// For each position, the list that holds it.
    list_of: ArrayLocation,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    first_line: u64,
    members: u32,
    /// The members of a node that is not a list are consecutive nodes.
    first_child: u32,
}

impl Node {
    /// The indexes of all its packs.
    fn packs(self) -> Range<usize> {
        0..(self.members as usize).div_ceil(PACK)
    }
}

pub(super) struct Ivf {
    file: Arc<MappedFile>,
    description: IvfDescription,
    stride: usize,
    /// By their columns' ids.
    sketches: ById<Slot>,
}

/// A node's data.
struct NodeView<'a> {
    node: Node,
    centre: &'a [f32],
    packs: &'a [Line],
    lines_per_pack: usize,
}

impl NodeView<'_> {
    /// What one unit of each member's codes stands for.
    fn steps(&self, pack: usize) -> &[f32; PACK] {
        bytemuck::cast_ref(&self.packs[(pack + 1) * self.lines_per_pack - PACK_TAIL])
    }

    /// In a list, each row's offset. In any other node, the bits of each child's radius.
    fn labels(&self, pack: usize) -> &Line {
        &self.packs[(pack + 1) * self.lines_per_pack - 1]
    }
}

/// The lines that a centre of `stride` floats takes.
fn centre_lines(stride: usize) -> usize {
    stride / PACK
}

/// The lines that a pack takes: one for every 8 axes, then the steps, biases and labels.
fn lines_per_pack(stride: usize) -> usize {
    stride / 8 + PACK_TAIL
}

impl Ivf {
    /// The effort at which trials look for the truth.
    pub const MAX_EFFORT: SearchEffort = [1.4, 1.5];

    pub fn open(file: Arc<MappedFile>, stride: usize) -> Result<Self> {
        let description: IvfDescription = file.description()?;
        // There must be a root after the lists.
        let nodes = description.nodes;
        if !file.holds(nodes) || nodes.count::<Node>() <= description.lists as usize {
            return Err(file.out_of_bounds());
        }
        Ok(Self { file, description, stride, sketches: ById::default() })
    }

    /// The expected nanoseconds of a search for `k` rows that reads this many codes.
    pub fn cost(rows_read: f64, k: usize) -> f64 {
        4000.0 + 2.5 * rows_read + 300.0 * k as f64
    }

    fn root(&self) -> u32 {
        self.description.nodes.count::<Node>() as u32 - 1
    }

    fn is_list(&self, id: u32) -> bool {
        id < self.description.lists
    }

    fn node(&self, id: u32) -> Result<Node> {
        Ok(self.file.slice(self.description.nodes, id as usize..id as usize + 1)?[0])
    }

    /// A node's children come before it, so that no walk can loop.
    fn children(&self, id: u32, node: Node) -> Result<Range<usize>> {
        let first = node.first_child as usize;
        let children = first..first + node.members as usize;
        if children.end <= id as usize { Ok(children) } else { Err(self.file.out_of_bounds()) }
    }

    fn lines_of(&self, node: Node) -> Range<usize> {
        let count = centre_lines(self.stride) + node.packs().len() * lines_per_pack(self.stride);
        let first = node.first_line as usize;
        first..first.saturating_add(count)
    }

    fn view(&self, id: u32) -> Result<NodeView<'_>> {
        let node = self.node(id)?;
        let lines: &[Line] = self.file.slice(self.description.lines, self.lines_of(node))?;
        let (centre, packs) = lines.split_at(centre_lines(self.stride));
        let centre = bytemuck::cast_slice(centre);
        Ok(NodeView { node, centre, packs, lines_per_pack: lines_per_pack(self.stride) })
    }

    /// The least effort at which a trial's search visits each of its true neighbours.
    pub fn efforts_needed(&self, trial: &TrialQuery) -> Result<Vec<SearchEffort>> {
        let query: Vec<f32> = trial.direction.unit.iter().map(|&axis| axis as f32).collect();
        let truth = trial.truth.iter();
        truth.map(|row| self.effort_for(&query, row.offset as usize, row.search_radius)).collect()
    }

    /// The least effort at which a search that ends at distance `search_radius` visits a row.
    fn effort_for(&self, query: &[f32], offset: usize, search_radius: f32) -> Result<SearchEffort> {
        let list: u32 = self.file.slice(self.description.list_of, offset..offset + 1)?[0];
        let group = self.group_of(list)?;

        // This is the rule for skipping a node, solved for the share of its radius.
        let share = |id: u32, parent: u32| -> Result<f32> {
            let to_centre = squared_distance(query, self.view(id)?.centre).sqrt();
            Ok((to_centre - search_radius) / self.radius(id, parent)?)
        };
        Ok([share(list, group)?, share(group, self.root())?])
    }

    fn group_of(&self, list: u32) -> Result<u32> {
        let ids = self.description.lists as usize..self.root() as usize;
        let groups: &[Node] = self.file.slice(self.description.nodes, ids)?;

        // Groups are in the order of their lists.
        let after = groups.partition_point(|group| group.first_child <= list) as u32;
        let index = after.checked_sub(1).ok_or_else(|| self.file.out_of_bounds())?;
        Ok(self.description.lists + index)
    }

    /// A node's radius, which its parent holds.
    fn radius(&self, id: u32, parent: u32) -> Result<f32> {
        let parent = self.view(parent)?;
        let member = id.wrapping_sub(parent.node.first_child);
        if member >= parent.node.members {
            return Err(self.file.out_of_bounds());
        }
        let member = member as usize;
        Ok(f32::from_bits(parent.labels(member / PACK)[member % PACK]))
    }
}
