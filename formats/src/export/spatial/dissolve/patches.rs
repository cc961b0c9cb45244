//! Joins runs of like pixels into patches, a row at a time.
//!
//! A run joins every run of its value that it overlaps in the row above, so pixels that meet only
//! at a corner stay apart. Patches that a run bridges are merged, by union-find. A patch keeps just
//! its horizontal edges, as those fix the vertical ones.

use std::ops::Range;

use landql_core::words::grouped;
use landql_core::{Error, Result};

use super::runs::{RowRuns, Run};

/// A polygon is held whole, at about 60 bytes a corner, and each edge has two corners.
const MAX_CORNERS: usize = 16_000_000;

/// A horizontal stretch of a patch's boundary, along the top of some row.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub row: i32,
    /// It runs with the patch on its left: west along the patch's top, and east along its bottom.
    pub from: i32,
    pub to: i32,
}

#[derive(Default)]
pub(super) struct Patch {
    pub value: f64,
    pub square_metres: f64,
    pub edges: Vec<Edge>,
}

#[derive(Default)]
pub(super) struct PatchFinder {
    /// The latest row.
    above: RowRuns,
    /// For each of its runs, an index into `open`.
    patch_of_run: Vec<usize>,
    /// The patches that reach that row.
    open: Vec<Patch>,
}

impl PatchFinder {
    /// Rows must come in order, but may be skipped. Returns the patches that are complete.
    pub fn add_row(&mut self, row: RowRuns) -> Result<Vec<Patch>> {
        let mut closed = if row.row > self.above.row + 1 { self.close_all()? } else { Vec::new() };
        self.add_bottom_edges(&row.runs);

        let mut parents: Vec<usize> = (0..self.open.len()).collect();
        let patch_of_run = self.join_runs(&row, &mut parents);
        if self.open.iter().any(|patch| 2 * patch.edges.len() > MAX_CORNERS) {
            let message = format!("one patch has over {} corners", grouped(MAX_CORNERS));
            return Err(Error::invalid(message)
                .help("dissolve less ground or fewer classes, with WHERE; or export to .tif"));
        }

        // The patches that this row has a part of stay open, and are numbered afresh.
        let mut earlier = std::mem::take(&mut self.open);
        let mut renumbered = vec![None; earlier.len()];
        self.patch_of_run.clear();
        for patch in patch_of_run {
            let patch = root(&mut parents, patch);
            self.patch_of_run.push(*renumbered[patch].get_or_insert_with(|| {
                self.open.push(std::mem::take(&mut earlier[patch]));
                self.open.len() - 1
            }));
        }
        self.above = row;

        // Those that were moved or merged have been emptied.
        closed.extend(earlier.into_iter().filter(|patch| !patch.edges.is_empty()));
        Ok(closed)
    }

    /// Ends every patch that is open, with a row that is empty.
    pub fn close_all(&mut self) -> Result<Vec<Patch>> {
        self.add_row(RowRuns { row: self.above.row + 1, runs: Vec::new() })
    }

    /// Gives each run of the latest row an edge wherever the row below does not continue it.
    fn add_bottom_edges(&mut self, below: &[Run]) {
        let row = self.above.row + 1;
        let mut sweep = Sweep { runs: below, first: 0 };
        for (run, &patch) in self.above.runs.iter().zip(&self.patch_of_run) {
            let overlapping = &below[sweep.overlapping(run)];
            for_each_gap(run, overlapping, |west, east| {
                self.open[patch].edges.push(Edge { row, from: west, to: east });
            });
        }
    }

    /// Adds each run of a row to a patch, which it returns the index of.
    fn join_runs(&mut self, row: &RowRuns, parents: &mut Vec<usize>) -> Vec<usize> {
        let above = &self.above.runs;
        let mut sweep = Sweep { runs: above, first: 0 };
        let mut patch_of_run = Vec::with_capacity(row.runs.len());
        for run in &row.runs {
            let overlapping = sweep.overlapping(run);
            let alike = overlapping.clone().filter(|&other| above[other].value == run.value);
            let joined = alike
                .map(|other| self.patch_of_run[other])
                .reduce(|first, second| merge(&mut self.open, parents, [first, second]));

            let index = match joined {
                Some(patch) => root(parents, patch),
                None => {
                    parents.push(self.open.len());
                    self.open.push(Patch { value: run.value, ..Patch::default() });
                    self.open.len() - 1
                }
            };
            let patch = &mut self.open[index];
            patch.square_metres += run.square_metres;
            for_each_gap(run, &above[overlapping], |west, east| {
                patch.edges.push(Edge { row: row.row, from: east, to: west });
            });
            patch_of_run.push(index);
        }
        patch_of_run
    }
}

/// The patch that another has been merged into, or else itself.
fn root(parents: &mut [usize], mut patch: usize) -> usize {
    while parents[patch] != patch {
        parents[patch] = parents[parents[patch]];
        patch = parents[patch];
    }
    patch
}

/// Empties the smaller of two patches into the larger, which it returns.
fn merge(patches: &mut [Patch], parents: &mut [usize], pair: [usize; 2]) -> usize {
    let mut roots = pair.map(|patch| root(parents, patch));
    roots.sort_by_key(|&patch| patches[patch].edges.len());
    let [smaller, larger] = roots;
    if smaller != larger {
        let emptied = std::mem::take(&mut patches[smaller]);
        patches[larger].square_metres += emptied.square_metres;
        patches[larger].edges.extend(emptied.edges);
        parents[smaller] = larger;
    }
    larger
}

/// Moves east along one row, in step with the runs of the next or the last.
struct Sweep<'a> {
    runs: &'a [Run],
    /// Those before this have been passed.
    first: usize,
}

impl Sweep<'_> {
    /// The runs that share a column with one of the other row.
    fn overlapping(&mut self, run: &Run) -> Range<usize> {
        self.first +=
            self.runs[self.first..].iter().take_while(|other| other.end <= run.start).count();
        let count =
            self.runs[self.first..].iter().take_while(|other| other.start < run.end).count();
        self.first..self.first + count
    }
}

/// Calls `each` with the ends of every part of a run that no run of its value overlaps.
fn for_each_gap(run: &Run, overlapping: &[Run], mut each: impl FnMut(i32, i32)) {
    let mut west = run.start;
    for other in overlapping.iter().filter(|other| other.value == run.value) {
        if west < other.start {
            each(west, other.start);
        }
        west = other.end;
    }
    if west < run.end {
        each(west, run.end);
    }
}
