//! Applies a filter to the nodes and rows that a search of an IVF index comes across.
//!
//! It rules out what it can by the cheapest means that it has: which nodes the filter's rows are
//! known to occupy, then the columns' sketches, then the statistics of zones. Only the rows that
//! are still in doubt are tested, a list's at a time. So a search finds the same rows with any of
//! these as with none.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sketch::{NULL_BIN, Sketch, Slot};
use super::{Ivf, Node, NodeView};
use crate::filter::{Occupancy, RowTester};
use crate::index::coverage::Coverage;
use crate::kernel::{PACK, prefetch};
use crate::{BLOCK, Bounds, ColumnConditions, ConditionSet, Conditions, Result, Verdict};

/// Reading one row's codes takes about as long as looking up the lists of this many rows.
const READ_COST: usize = 16;

/// A flag for each member of a pack.
pub(super) type Lanes = [bool; PACK];

/// The lanes as one integer, with a byte for each.
#[inline]
pub(super) fn as_bytes(lanes: Lanes) -> u128 {
    u128::from_le_bytes(lanes.map(u8::from))
}

/// From the first of some packs that has a lane set, to the last.
#[inline]
fn span_of(mut packs: Range<usize>, lanes: impl Fn(usize) -> Lanes) -> Range<usize> {
    let has_any = |pack: &usize| as_bytes(lanes(*pack)) != 0;
    let Some(first) = packs.find(has_any) else { return 0..0 };
    first..packs.rfind(has_any).unwrap_or(first) + 1
}

/// What a filter's searches of one part share. A [`Sieve`] borrows from it.
pub(super) struct Learnt {
    occupancy: Arc<Occupancy>,
    /// For each of the filter's columns.
    slots: Vec<Arc<Slot>>,
}

impl Learnt {
    pub fn of(ivf: &Ivf, tester: &RowTester) -> Self {
        let columns = tester.conditions().map_or(&[][..], |conditions| conditions.by_column());
        Self {
            occupancy: tester.occupancy(ivf.file.id),
            slots: columns
                .iter()
                .map(|of_column| ivf.sketches.get(of_column.column.id.into()))
                .collect(),
        }
    }

    /// Counts a search's nanoseconds towards the sketches that it lacked.
    pub fn charge(&self, nanoseconds: usize) {
        for slot in self.slots.iter().filter(|slot| slot.sketch.get().is_none()) {
            slot.spent.fetch_add(nanoseconds, Relaxed);
        }
    }
}

/// What a filter's conditions on one column make of each bin of its sketch.
struct JudgedSketch<'a> {
    sketch: &'a Sketch,
    conditions: ConditionSet,
    verdicts: [Verdict; 256],
    /// No bin outside these has a row that passes.
    first: u8,
    last: u8,
}

impl<'a> JudgedSketch<'a> {
    fn new(
        sketch: &'a Sketch,
        conditions: &dyn Conditions,
        of_column: &ColumnConditions,
    ) -> Result<Self> {
        let mut verdicts = [Verdict::None; 256];
        verdicts[usize::from(NULL_BIN)] = conditions.judge(of_column, Bounds::NULL)?;

        // Bins are halved until their bounds settle the conditions, so few are judged singly.
        let mut pending: Vec<RangeInclusive<u8>> = vec![0..=sketch.bins.last()];
        while let Some(bins) = pending.pop() {
            let verdict = conditions.judge(of_column, sketch.bins.bounds(bins.clone()))?;
            let (first, last) = bins.into_inner();
            if verdict == Verdict::Unknown && first < last {
                let middle = first.midpoint(last);
                pending.extend([first..=middle, middle + 1..=last]);
            } else {
                verdicts[usize::from(first)..=usize::from(last)].fill(verdict);
            }
        }

        let may_pass = |verdict: &Verdict| *verdict != Verdict::None;
        let first = verdicts.iter().position(may_pass).map_or(u8::MAX, |bin| bin as u8);
        let last = verdicts.iter().rposition(may_pass).map_or(0, |bin| bin as u8);
        Ok(Self { sketch, conditions: of_column.conditions, verdicts, first, last })
    }
}

/// A filter, as one search of one part applies it.
pub(super) struct Sieve<'a> {
    ivf: &'a Ivf,
    coverage: &'a Coverage,
    tester: &'a RowTester<'a>,
    occupancy: &'a Occupancy,
    /// For each node and then a pack's worth more, whether it may have a row that passes.
    occupied: Option<&'a [bool]>,
    sketches: Vec<JudgedSketch<'a>>,
    /// The positions of a list's rows that must be tested.
    in_doubt: Vec<usize>,
}

impl<'a> Sieve<'a> {
    pub fn new(
        ivf: &'a Ivf,
        coverage: &'a Coverage,
        tester: &'a RowTester<'a>,
        learnt: &'a Learnt,
    ) -> Result<Self> {
        let mut sketches = Vec::new();
        if let Some(conditions) = tester.conditions() {
            for (of_column, slot) in conditions.by_column().iter().zip(&learnt.slots) {
                if let Some(sketch) = slot.sketch.get() {
                    sketches.push(JudgedSketch::new(sketch, conditions, of_column)?);
                }
            }
        }

        let occupancy = &*learnt.occupancy;
        let occupied = occupancy.nodes.get().map(Vec::as_slice);
        Ok(Self { ivf, coverage, tester, occupancy, occupied, sketches, in_doubt: Vec::new() })
    }

    /// Which of a pack of consecutive nodes may have a row that passes.
    #[inline(always)]
    pub fn nodes(&self, first: usize) -> Lanes {
        fn pack<T>(of_nodes: &[T], first: usize) -> &[T; PACK] {
            of_nodes[first..].first_chunk().expect("there is a pack's worth after the last node")
        }

        let mut lanes = self.occupied.map_or([true; PACK], |occupied| *pack(occupied, first));
        for judged in &self.sketches {
            let least = pack(&judged.sketch.least, first);
            let greatest = pack(&judged.sketch.greatest, first);
            for lane in 0..PACK {
                lanes[lane] &= (least[lane] <= judged.last) & (greatest[lane] >= judged.first);
            }
        }
        lanes
    }

    /// Which rows of one pack of a sketch may pass.
    #[inline(always)]
    pub fn rows(&self, pack: usize) -> Lanes {
        let mut lanes = [true; PACK];
        for judged in &self.sketches {
            // A node that points outside its file is refused when it is read.
            let Some(bins) = judged.sketch.packs.get(pack) else { continue };
            for lane in 0..PACK {
                lanes[lane] &= (judged.first <= bins[lane]) & (bins[lane] <= judged.last);
            }
        }
        lanes
    }

    /// A list's packs, from the first that may have a row that passes to the last.
    #[inline]
    pub fn row_packs(&self, list: Node) -> Range<usize> {
        let first_pack = self.ivf.first_pack(list);
        span_of(list.packs(), |pack| self.rows(first_pack + pack))
    }

    /// The same for the packs of a node that has these children.
    #[inline]
    pub fn child_packs(&self, children: Range<usize>) -> Range<usize> {
        span_of(0..children.len().div_ceil(PACK), |pack| self.nodes(children.start + pack * PACK))
    }

    /// Starts fetching what [`row_packs`](Self::row_packs) will read.
    #[inline]
    pub fn prefetch(&self, list: Node) {
        let first = self.ivf.first_pack(list);
        let packs = first..first + list.packs().len();
        for judged in &self.sketches {
            prefetch(judged.sketch.packs.get(packs.clone()).unwrap_or_default());
        }
    }

    /// Keeps those of a list's members whose rows pass.
    pub fn retain(&mut self, list: &NodeView, members: &mut Vec<usize>) {
        let Self { coverage, tester, sketches, in_doubt, .. } = self;
        let first_pack = self.ivf.first_pack(list.node);
        let position_of = |member: usize| {
            coverage.positions.start + list.labels(member / PACK)[member % PACK] as usize
        };

        in_doubt.clear();
        let mut to_test = ConditionSet::default();
        members.retain(|&member| {
            let position = position_of(member);
            let Some(mut unsettled) = tester.unsettled(position) else { return false };
            for judged in &*sketches {
                let bin = judged.sketch.packs[first_pack + member / PACK][member % PACK];
                match judged.verdicts[usize::from(bin)] {
                    Verdict::None => return false,
                    Verdict::Unknown => {}
                    Verdict::All => unsettled = unsettled.without(judged.conditions),
                }
            }

            if !unsettled.is_empty() {
                in_doubt.push(position);
                to_test = to_test.union(unsettled);
            }
            true
        });
        if in_doubt.is_empty() {
            return;
        }

        in_doubt.sort_unstable();
        let passing = tester.passing(in_doubt, to_test);
        members.retain(|&member| {
            let position = position_of(member);
            in_doubt.binary_search(&position).is_err() || passing.binary_search(&position).is_ok()
        });
    }

    /// Counts rows that were read. Once that will pay, it finds the nodes that are occupied, and
    /// gives a flag for each.
    pub fn count_rows_read(&mut self, rows: usize) -> Result<Option<&'a [bool]>> {
        if self.occupied.is_some() {
            return Ok(None);
        }
        let rows_read = self.occupancy.rows_read.fetch_add(rows, Relaxed) + rows;
        if rows_read * READ_COST < self.tester.rows_in_blocks() {
            return Ok(None);
        }

        let nodes = self.occupied_nodes()?;
        self.occupied = Some(self.occupancy.nodes.get_or_init(|| nodes));
        Ok(self.occupied)
    }

    fn occupied_nodes(&self) -> Result<Vec<bool>> {
        let Self { ivf, coverage, .. } = *self;
        let mut occupied = vec![false; ivf.root() as usize + 1 + PACK];
        let of_lists = &mut occupied[..ivf.description.lists as usize];
        // A row that no list holds is said to be in list 0, of which an empty index has none.
        let mut occupy = |list: u32| of_lists.get_mut(list as usize).map(|flag| *flag = true);

        for block in self.tester.blocks() {
            if !coverage.positions.contains(&(block.index * BLOCK)) {
                continue;
            }
            let start = block.index * BLOCK - coverage.positions.start;
            let lists: &[u32] = ivf.file.slice(ivf.description.list_of, start..start + BLOCK)?;
            if block.count() == BLOCK {
                for &list in lists {
                    occupy(list);
                }
            } else {
                for position in block.positions() {
                    occupy(lists[position % BLOCK]);
                }
            }
        }

        // Children come before their parents, so one pass is enough.
        for id in ivf.description.lists..=ivf.root() {
            let children = &occupied[ivf.children(id, ivf.node(id)?)?];
            occupied[id as usize] = children.iter().fold(false, |any, &child| any | child);
        }
        Ok(occupied)
    }
}
