//! The IVF index: a root, groups and lists, each node holding its members at 4 bits an axis.
//!
//! A search visits nodes nearest first. It skips a node when the distance to its centre, less a
//! calibrated share of its radius, exceeds the distance to the k-th best row found. That rule needs
//! no count of probes, and reaches further by itself when a filter puts the matches far away.
//! The share is then checked against the hits, in `widen`.

mod build;
mod search;
mod widen;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rkyv::{Archive, Deserialize, Serialize};

pub(super) use self::build::build;
pub(crate) use self::search::Learned;
use super::calibration::{Effort, Trial};
use super::kmeans::distance2;
use crate::Result;
use crate::file::{Extent, MappedFile};
use crate::kernel::{Line, PACK, PACK_TAIL};

/// The middle of the 4-bit codes, which stands for zero.
const MIDDLE: f32 = 7.5;

#[derive(Debug, Archive, Serialize, Deserialize)]
struct Description {
    lines: Extent,
    /// The lists, then the groups, then the root.
    nodes: Extent,
    lists: u32,
    /// For each position.
    list_of: Extent,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    first_line: u64,
    members: u32,
    /// The members of a node that is not a list are consecutive nodes.
    first_child: u32,
}

pub(super) struct Ivf {
    file: Arc<MappedFile>,
    description: Description,
    stride: usize,
}

/// A node's data.
struct Contents<'a> {
    node: Node,
    centre: &'a [f32],
    packs: &'a [Line],
    /// Lines in a pack.
    pack: usize,
}

impl Contents<'_> {
    fn steps(&self, pack: usize) -> &[f32; PACK] {
        bytemuck::cast_ref(&self.packs[(pack + 1) * self.pack - PACK_TAIL])
    }

    fn labels(&self, pack: usize) -> &Line {
        &self.packs[(pack + 1) * self.pack - 1]
    }
}

impl Ivf {
    /// The effort at which trials look for the truth.
    pub const UTMOST: Effort = [1.4, 1.5];

    pub fn open(file: Arc<MappedFile>, stride: usize) -> Result<Self> {
        let description: Description = file.description()?;
        let nodes = description.nodes;
        if !file.holds(nodes) || nodes.count::<Node>() <= description.lists as usize {
            return Err(file.out_of_bounds());
        }
        Ok(Self { file, description, stride })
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

    fn lines_of(&self, node: Node) -> std::ops::Range<usize> {
        let count = self.stride / PACK
            + (node.members as usize).div_ceil(PACK) * (self.stride / 8 + PACK_TAIL);
        node.first_line as usize..(node.first_line as usize).saturating_add(count)
    }

    fn contents(&self, id: u32) -> Result<Contents<'_>> {
        let node = self.node(id)?;
        let (centre, packs) = self
            .file
            .slice::<Line>(self.description.lines, self.lines_of(node))?
            .split_at(self.stride / PACK);
        Ok(Contents {
            node,
            centre: bytemuck::cast_slice(centre),
            packs,
            pack: self.stride / 8 + PACK_TAIL,
        })
    }

    /// The least effort at which a trial's search visits each of its true neighbours.
    pub fn efforts(&self, trial: &Trial) -> Result<Vec<Effort>> {
        let query = Vec::from_iter(trial.direction.unit.iter().map(|&axis| axis as f32));
        trial
            .truth
            .iter()
            .map(|&(offset, reach)| self.effort_for(&query, offset as usize, reach))
            .collect()
    }

    /// The least effort at which a search that ends at distance `reach` visits a row.
    fn effort_for(&self, query: &[f32], offset: usize, reach: f32) -> Result<Effort> {
        let list: u32 = self.file.slice(self.description.list_of, offset..offset + 1)?[0];
        let group = self.group_of(list)?;
        let share = |id: u32, parent: u32| -> Result<f32> {
            let to_centre = distance2(query, self.contents(id)?.centre).sqrt();
            Ok((to_centre - reach) / self.radius(id, parent)?)
        };
        Ok([share(list, group)?, share(group, self.root())?])
    }

    fn group_of(&self, list: u32) -> Result<u32> {
        let ids = self.description.lists as usize..self.root() as usize;
        let groups: &[Node] = self.file.slice(self.description.nodes, ids)?;
        let after = groups.partition_point(|group| group.first_child <= list) as u32;
        let index = after.checked_sub(1).ok_or_else(|| self.file.out_of_bounds())?;
        Ok(self.description.lists + index)
    }

    /// A node's radius, which its parent holds.
    fn radius(&self, id: u32, parent: u32) -> Result<f32> {
        let parent = self.contents(parent)?;
        let member = id.wrapping_sub(parent.node.first_child);
        if member >= parent.node.members {
            return Err(self.file.out_of_bounds());
        }
        let member = member as usize;
        Ok(f32::from_bits(parent.labels(member / PACK)[member % PACK]))
    }
}
