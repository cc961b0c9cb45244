//! What a walk keeps in order: the least distances so far, and the nodes still to be expanded.
//!
//! Where a new distance belongs among the others cannot be predicted, so a heap pays for a wrong
//! guess or two at each step. A short walk would spend most of its time on those. So both
//! structures here keep a few items by minima and maxima alone, and use a heap only for many.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The most nodes that are expanded together.
pub(super) const MAX_WAVE: usize = 4;

/// A [`Frontier`] with more unsorted nodes than this moves the further ones to its heap.
const MAX_UNSORTED: usize = 48;

/// A squared distance in a query's units, and a node. One integer holds both, to compare quickly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Neighbour(u64);

impl Neighbour {
    /// Further than any node.
    pub const NONE: Self = Self(u64::MAX);

    #[inline]
    pub fn new(distance: u32, node: u32) -> Self {
        Self(u64::from(distance) << 32 | u64::from(node))
    }

    #[inline]
    pub fn distance(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn node(self) -> u32 {
        self.0 as u32
    }

    /// Whether it is a node, and no further than the limit.
    #[inline]
    pub fn is_within(self, limit: u32) -> bool {
        self < Self::new(limit, u32::MAX)
    }
}

/// Keeps the nodes that are within a limit, in order, and with no branch that depends on them.
#[inline]
pub(super) fn retain_within(nodes: &mut Vec<Neighbour>, limit: u32) {
    let slots = nodes.as_mut_slice();
    let mut kept = 0;
    for index in 0..slots.len() {
        let near = slots[index];
        slots[kept] = near;
        kept += usize::from(near.is_within(limit));
    }
    nodes.truncate(kept);
}

/// The least `width` distances of those offered.
#[derive(Default)]
pub(super) struct Beam {
    width: usize,
    /// For a narrow beam: the least 16 in order, down each column in turn. They are floats as every
    /// processor has instructions for the minima and maxima of four.
    few: [[f32; 4]; 4],
    /// For a wider one.
    many: BinaryHeap<u32>,
}

impl Beam {
    const NARROW: usize = 16;

    pub fn reset(&mut self, width: usize) {
        self.width = width;
        self.few = [[f32::INFINITY; 4]; 4];
        self.many.clear();
    }

    #[inline]
    pub fn offer(&mut self, distances: impl Iterator<Item = u32>) {
        if self.width <= Self::NARROW {
            self.few = distances.fold(self.few, |few, distance| inserted(few, distance as f32));
            return;
        }

        for distance in distances {
            if self.many.len() < self.width {
                self.many.push(distance);
            } else if let Some(mut worst) = self.many.peek_mut()
                && distance < *worst
            {
                *worst = distance;
            }
        }
    }

    /// A distance that they are all within; the greatest there is, until the beam is full.
    #[inline]
    pub fn limit(&self) -> u32 {
        if self.width <= Self::NARROW {
            let last = self.width.saturating_sub(1);
            // A large distance may have been rounded down.
            return (self.few[last % 4][last / 4] * (1.0 + f32::EPSILON)) as u32;
        }
        self.many.peek().copied().filter(|_| self.many.len() == self.width).unwrap_or(u32::MAX)
    }
}

/// A narrow beam with one more distance, and without the greatest.
#[inline(always)]
fn inserted([first, second, third, fourth]: [[f32; 4]; 4], distance: f32) -> [[f32; 4]; 4] {
    // Each place keeps its value, takes the new one, or takes that of the place before it.
    let update = |row: [f32; 4], before: [f32; 4]| {
        from_fn(|lane| {
            let incoming = if before[lane] > distance { before[lane] } else { distance };
            if row[lane] < incoming { row[lane] } else { incoming }
        })
    };
    [
        update(first, [0.0, fourth[0], fourth[1], fourth[2]]),
        update(second, first),
        update(third, second),
        update(fourth, third),
    ]
}

/// The nodes that are found but not yet expanded.
#[derive(Default)]
pub(super) struct Frontier {
    unsorted: Vec<Neighbour>,
    overflow: BinaryHeap<Reverse<Neighbour>>,
}

impl Frontier {
    pub fn clear(&mut self) {
        self.unsorted.clear();
        self.overflow.clear();
    }

    #[inline]
    pub fn extend(&mut self, nodes: &[Neighbour]) {
        self.unsorted.extend_from_slice(nodes);
    }

    /// Takes out the nearest few in order, made up with [`Neighbour::NONE`]. Of the rest, it may
    /// forget those beyond the limit.
    #[inline]
    pub fn pop(&mut self, limit: u32) -> [Neighbour; MAX_WAVE] {
        let mut wave = [Neighbour::NONE; MAX_WAVE];
        let slots = self.unsorted.as_mut_slice();
        let mut kept = 0;
        for index in 0..slots.len() {
            let displaced = exchange(&mut wave, slots[index]);
            slots[kept] = displaced;
            kept += usize::from(displaced.is_within(limit));
        }
        self.unsorted.truncate(kept);

        while let Some(&Reverse(next)) = self.overflow.peek()
            && next < wave[MAX_WAVE - 1]
        {
            self.overflow.pop();
            self.unsorted.push(exchange(&mut wave, next));
        }

        if self.unsorted.len() > MAX_UNSORTED {
            self.unsorted.select_nth_unstable(MAX_UNSORTED / 4);
            self.overflow.extend(self.unsorted.drain(MAX_UNSORTED / 4..).map(Reverse));
        }
        wave
    }
}

/// Puts a node in its place in a sorted wave, and returns the one for which there is then no room.
#[inline(always)]
fn exchange(wave: &mut [Neighbour; MAX_WAVE], mut near: Neighbour) -> Neighbour {
    for place in wave {
        let is_nearer = near.0 < place.0;
        let further = std::hint::select_unpredictable(is_nearer, *place, near);
        *place = std::hint::select_unpredictable(is_nearer, near, *place);
        near = further;
    }
    near
}
