//! Grows one tree on a bootstrap sample, splitting where the squared error of the parts falls most.
//! For classes, whose parts are ones and zeros, that is the Gini index.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::bins::BINS;
use super::{Binned, ForestSettings, Node, Tree};
use crate::models::Kind;

/// Axes are tried this many at a time: a row's bins for them are one word.
const GROUP: usize = 8;

/// A node with fewer rows than this lists the bins that it fills, rather than visiting them all.
const SPARSE: usize = 160;

/// A histogram's bin has a count of rows, their weight, and the weighted sum of each part. For an
/// amount or an angle that is one SIMD addition.
const LANES: usize = 4;

/// A row of the bootstrap sample.
#[derive(Clone, Copy, Default)]
struct Drawn {
    row: u32,
    /// How often it was drawn.
    weight: f32,
    /// Its parts, or its class and 0.
    target: [f32; 2],
}

#[derive(Clone, Copy)]
struct Split {
    gain: f64,
    axis: usize,
    /// The last bin on the left.
    bin: u8,
    /// The byte of the words that holds the axis.
    slot: usize,
}

/// What is kept from one tree to the next.
pub(super) struct Grower<'a> {
    binned: &'a Binned,
    kind: Kind,
    targets: &'a [[f32; 2]],
    depth: u32,
    leaf: usize,
    tried: usize,
    rng: Pcg64Mcg,
    axes: Vec<usize>,
    /// The sample, with each node's rows together and in ascending order.
    drawn: Vec<Drawn>,
    spare: Vec<Drawn>,
    /// A node's words for the group of axes being tried, and for the best group so far.
    words: [Vec<[u8; GROUP]>; 2],
    /// Left at zero after each use.
    histograms: Vec<f32>,
    /// A node's weight and sums, and those of the left side of a split.
    totals: Vec<f64>,
    left: Vec<f64>,
}

impl<'a> Grower<'a> {
    pub fn new(
        binned: &'a Binned,
        kind: Kind,
        targets: &'a [[f32; 2]],
        settings: ForestSettings,
    ) -> Self {
        let (dimension, lanes) = (binned.edges.len(), LANES.max(2 + kind.parts()));
        Self {
            binned,
            kind,
            targets,
            depth: settings.depth as u32,
            leaf: settings.least_rows(binned.rows),
            tried: settings
                .axes
                .unwrap_or(dimension.isqrt().max(GROUP.min(dimension.div_ceil(2))))
                .min(dimension),
            rng: Pcg64Mcg::seed_from_u64(0),
            axes: Vec::new(),
            drawn: Vec::new(),
            spare: Vec::new(),
            words: Default::default(),
            histograms: vec![0.0; GROUP * BINS * lanes],
            totals: vec![0.0; lanes],
            left: vec![0.0; lanes],
        }
    }

    pub fn grow(&mut self, seed: u64) -> Tree {
        self.rng = Pcg64Mcg::seed_from_u64(seed);
        self.axes = (0..self.binned.edges.len()).collect();
        self.draw();
        let (mut tree, parts) = (Tree::default(), self.kind.parts());
        let leaf = |next: usize| Node { threshold: f32::INFINITY, axis: 0, next: next as u32 };
        tree.nodes.push(leaf(0));
        let mut waiting = vec![(0, 0, 0..self.drawn.len())];
        while let Some((node, depth, rows)) = waiting.pop() {
            let mixed = self.total(rows.clone());
            tree.values.resize(tree.nodes.len() * parts, 0.0);
            for (value, sum) in
                tree.values[node * parts..][..parts].iter_mut().zip(&self.totals[2..])
            {
                *value = (sum / self.totals[1]) as f32;
            }
            tree.depth = tree.depth.max(depth);
            let splits = mixed && depth < self.depth && rows.len() >= 2 * self.leaf;
            let Some(split) = splits.then(|| self.best_split(rows.clone())).flatten() else {
                continue;
            };
            let (middle, next) = (self.partition(rows.clone(), split), tree.nodes.len());
            let threshold = self.binned.edges[split.axis][usize::from(split.bin)];
            tree.nodes[node] = Node { threshold, axis: split.axis as u32, next: next as u32 };
            tree.nodes.extend([leaf(next), leaf(next + 1)]);
            waiting.extend([
                (next + 1, depth + 1, middle..rows.end),
                (next, depth + 1, rows.start..middle),
            ]);
        }
        tree
    }

    /// Draws as many rows as there are, with replacement.
    fn draw(&mut self) {
        let rows = self.binned.rows;
        let mut times = vec![0_u8; rows];
        for _ in 0..rows {
            let times =
                &mut times[((u128::from(self.rng.random::<u64>()) * rows as u128) >> 64) as usize];
            *times = times.saturating_add(1);
        }
        self.drawn.resize(rows + 1, Drawn::default());
        let mut count = 0;
        for (row, (&times, &target)) in times.iter().zip(self.targets).enumerate() {
            self.drawn[count] = Drawn { row: row as u32, weight: times.into(), target };
            count += usize::from(times > 0);
        }
        self.drawn.truncate(count);
        self.spare.resize(count, Drawn::default());
        self.words.iter_mut().for_each(|words| words.resize(count, [0; GROUP]));
    }

    /// Sums a node's rows, and says whether their targets differ.
    fn total(&mut self, rows: Range<usize>) -> bool {
        let drawn = &self.drawn[rows];
        self.totals.fill(0.0);
        if self.kind.is_classes() {
            drawn
                .iter()
                .for_each(|one| self.totals[2 + one.target[0] as usize] += f64::from(one.weight));
            self.totals[1] = self.totals[2..].iter().sum();
        } else {
            for some in drawn.chunks(256) {
                let mut sums = [0.0; LANES];
                some.iter().for_each(|one| add(&mut sums, one.terms()));
                self.totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
            }
        }
        self.totals[0] = drawn.len() as f64;
        drawn.iter().any(|one| one.target != drawn[0].target)
    }

    /// The best split on some random axes. If none of those can split, it goes on to others.
    fn best_split(&mut self, rows: Range<usize>) -> Option<Split> {
        let (dimension, mut visited, mut best) = (self.axes.len(), 0, None::<Split>);
        while visited < self.tried || (best.is_none() && visited < dimension) {
            let count =
                GROUP.min(if visited < self.tried { self.tried } else { dimension } - visited);
            (visited..visited + count)
                .for_each(|slot| self.axes.swap(slot, self.rng.random_range(slot..dimension)));
            let axes: [usize; GROUP] =
                std::array::from_fn(|slot| self.axes[visited + slot.min(count - 1)]);
            visited += count;
            self.fill(rows.clone(), axes);
            let mut improved = false;
            for (slot, &axis) in axes.iter().enumerate() {
                let found = match self.kind {
                    Kind::Classes(_) => self.scan::<0>(rows.len(), slot),
                    _ => self.scan::<LANES>(rows.len(), slot),
                };
                if let Some((gain, bin)) =
                    found.filter(|found| best.is_none_or(|best| found.0 > best.gain))
                {
                    (best, improved) = (Some(Split { gain, axis, bin, slot }), true);
                }
            }
            if improved {
                self.words.swap(0, 1);
            }
        }
        best
    }

    /// Sums a node's rows into a histogram for each of some axes.
    fn fill(&mut self, rows: Range<usize>, axes: [usize; GROUP]) {
        let (drawn, bins, dimension) = (&self.drawn[rows], self.binned.bins(), self.axes.len());
        let words = &mut self.words[0][..drawn.len()];
        // A loop that does nothing else has many rows on their way from memory at once.
        if dimension == 64 {
            let (bins, axes) = (bins.as_chunks::<64>().0, axes.map(|axis| axis % 64));
            for (word, one) in words.iter_mut().zip(drawn) {
                let row = &bins[one.row as usize];
                *word = axes.map(|axis| row[axis]);
            }
        } else {
            for (word, one) in words.iter_mut().zip(drawn) {
                let row = &bins[one.row as usize * dimension..];
                *word = axes.map(|axis| row[axis]);
            }
        }
        if self.kind.is_classes() {
            let lanes = self.totals.len();
            for (word, one) in words.iter().zip(drawn) {
                for (slot, &bin) in word.iter().enumerate() {
                    let sums =
                        &mut self.histograms[(slot * BINS + usize::from(bin)) * lanes..][..lanes];
                    sums[0] += 1.0;
                    sums[1] += one.weight;
                    sums[2 + one.target[0] as usize] += one.weight;
                }
            }
            return;
        }
        let histograms =
            &mut self.histograms.as_chunks_mut::<LANES>().0.as_chunks_mut::<BINS>().0[..GROUP];
        for (word, one) in words.iter().zip(drawn) {
            let terms = one.terms();
            (0..GROUP).for_each(|slot| add(&mut histograms[slot][usize::from(word[slot])], terms));
        }
    }

    /// The gain and last left bin of the best split of one histogram, which it clears. `KNOWN` is
    /// the number of lanes, or 0 if that is only known at run time.
    fn scan<const KNOWN: usize>(&mut self, rows: usize, slot: usize) -> Option<(f64, u8)> {
        let lanes = if KNOWN > 0 { KNOWN } else { self.totals.len() };
        let mut filled = [if rows < SPARSE { 0 } else { u64::MAX }; BINS / 64];
        if rows < SPARSE {
            self.words[0][..rows]
                .iter()
                .for_each(|word| filled[usize::from(word[slot] / 64)] |= 1 << (word[slot] % 64));
        }
        let mut few = [0.0; KNOWN];
        let left = if KNOWN > 0 { &mut few[..] } else { &mut self.left[..lanes] };
        left.fill(0.0);
        let (totals, histogram) =
            (&self.totals[..lanes], &mut self.histograms[slot * BINS * lanes..][..BINS * lanes]);
        let (least, most) = (self.leaf as f64, (rows - self.leaf) as f64);
        let (mut best, mut best_bin, mut last) = (-1.0, 0, 0);
        for (first, mut bits) in (0..).step_by(64).zip(filled) {
            while bits != 0 {
                let bin = first + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let sums = &mut histogram[bin * lanes..][..lanes];
                if sums[0] == 0.0 {
                    continue;
                }
                if left[0] >= least && left[0] <= most {
                    let (on_left, on_right) = (left[1], totals[1] - left[1]);
                    let (mut left_squares, mut right_squares) = (0.0, 0.0);
                    for part in 2..lanes {
                        left_squares += left[part] * left[part];
                        right_squares += (totals[part] - left[part]) * (totals[part] - left[part]);
                    }
                    let gain =
                        (left_squares * on_right + right_squares * on_left) / (on_left * on_right);
                    // Halfway across any empty bins, which is fairest to rows that are yet unseen.
                    best_bin = std::hint::select_unpredictable(
                        gain > best,
                        (last + bin - 1) / 2,
                        best_bin,
                    );
                    best = if gain > best { gain } else { best };
                }
                (0..lanes)
                    .for_each(|lane| left[lane] += f64::from(std::mem::take(&mut sums[lane])));
                last = bin;
            }
        }
        (best >= 0.0).then_some((best, best_bin as u8))
    }

    /// Moves the rows that go left to the front, keeping their order, and returns where they end.
    fn partition(&mut self, rows: Range<usize>, split: Split) -> usize {
        let (drawn, slot) = (&mut self.drawn[rows.clone()], split.slot % GROUP);
        let (mut left, mut right) = (0, 0);
        for (index, word) in self.words[1][..drawn.len()].iter().enumerate() {
            let (one, goes_left) = (drawn[index], usize::from(word[slot] <= split.bin));
            (drawn[left], self.spare[right]) = (one, one);
            (left, right) = (left + goes_left, right + 1 - goes_left);
        }
        drawn[left..].copy_from_slice(&self.spare[..right]);
        rows.start + left
    }
}

impl Drawn {
    #[inline]
    fn terms(self) -> [f32; LANES] {
        [1.0, self.weight, self.weight * self.target[0], self.weight * self.target[1]]
    }
}

#[inline]
fn add(sums: &mut [f32; LANES], terms: [f32; LANES]) {
    *sums = std::array::from_fn(|lane| sums[lane] + terms[lane]);
}
