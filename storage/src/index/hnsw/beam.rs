//! What a walk keeps in order: the least distances so far, and the nodes still to be expanded.
//!
//! Where a new distance belongs among the others cannot be predicted, so a heap pays for a wrong
//! guess or two at each step. A short walk would spend most of its time on those. So both
//! structures here keep a few items by minima and maxima alone, and use a heap only for many.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The most nodes that are expanded together.
pub(super) const WAVE: usize = 4;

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
            let mut few = self.few;
            for distance in distances {
                few = inserted(few, distance as f32);
            }
            self.few = few;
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

    /// Takes the distances of another that has been offered the same, if both are narrow. It says
    /// whether they were.
    #[inline]
    pub fn copy_from(&mut self, other: &Self) -> bool {
        self.few = other.few;
        self.width.max(other.width) <= Self::NARROW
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
    /// The first `count` are nodes, in no order. The rest is room for more.
    slots: Vec<Neighbour>,
    count: usize,
    overflow: BinaryHeap<Reverse<Neighbour>>,
}

impl Frontier {
    pub fn clear(&mut self) {
        self.count = 0;
        self.overflow.clear();
    }

    /// Adds those of some nodes that are within a limit, and returns them.
    #[inline]
    pub fn add(
        &mut self,
        nodes: impl ExactSizeIterator<Item = Neighbour>,
        limit: u32,
    ) -> &[Neighbour] {
        if self.slots.len() < self.count + nodes.len() {
            self.slots.resize(2 * (self.count + nodes.len()), Neighbour::NONE);
        }

        let room = &mut self.slots[self.count..];
        let mut added = 0;
        for near in nodes {
            room[added] = near;
            added += usize::from(near.is_within(limit));
        }
        self.count += added;
        &room[..added]
    }

    /// Takes out the nearest few in order, made up with [`Neighbour::NONE`]. Of the rest, it may
    /// forget those beyond the limit.
    #[inline]
    pub fn pop(&mut self, limit: u32) -> [Neighbour; WAVE] {
        let mut wave = [Neighbour::NONE; WAVE];
        let slots = &mut self.slots[..self.count];
        let mut kept = 0;
        for index in 0..slots.len() {
            let displaced = exchange(&mut wave, slots[index]);
            slots[kept] = displaced;
            kept += usize::from(displaced.is_within(limit));
        }
        self.count = kept;

        while let Some(&Reverse(next)) = self.overflow.peek()
            && next < wave[WAVE - 1]
        {
            self.overflow.pop();
            self.add([exchange(&mut wave, next)].into_iter(), limit);
        }

        if self.count > MAX_UNSORTED {
            let slots = &mut self.slots[..self.count];
            self.count = MAX_UNSORTED / 4;
            slots.select_nth_unstable(self.count);
            self.overflow.extend(slots[self.count..].iter().copied().map(Reverse));
        }
        wave
    }
}

/// Puts a node in its place in a sorted wave, and returns the one for which there is then no room.
#[inline(always)]
fn exchange(wave: &mut [Neighbour; WAVE], mut near: Neighbour) -> Neighbour {
    for place in wave {
        let is_nearer = near.0 < place.0;
        let further = std::hint::select_unpredictable(is_nearer, *place, near);
        *place = std::hint::select_unpredictable(is_nearer, near, *place);
        near = further;
    }
    near
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::{Beam, Frontier, Neighbour};

    #[test]
    fn a_beam_of_any_width_ends_at_the_distance_of_that_rank() {
        let mut rng = Pcg64Mcg::seed_from_u64(1);
        let mut beam = Beam::default();
        for width in 1..20 {
            for greatest in [30, 1 << 30] {
                beam.reset(width);
                let mut all = Vec::new();
                for count in 0..15 {
                    let batch: Vec<u32> =
                        (0..count).map(|_| rng.random_range(0..greatest)).collect();
                    beam.offer(batch.iter().copied());
                    all.extend(batch);
                    all.sort_unstable();

                    let exact = all.get(width - 1).copied().unwrap_or(u32::MAX);
                    assert!((exact..=exact.saturating_add(exact >> 21)).contains(&beam.limit()));
                }
            }
        }
    }

    #[test]
    fn a_frontier_gives_the_nearest_first_however_many_it_holds() {
        let mut rng = Pcg64Mcg::seed_from_u64(2);
        let mut frontier = Frontier::default();
        let mut expected = BTreeSet::new();
        for round in 0..600 {
            let limit = 1000 - round;
            let count = if round < 200 { rng.random_range(0..30) } else { 0 };
            let nodes: Vec<Neighbour> = (0..count)
                .map(|index| Neighbour::new(rng.random_range(0..1200), 30 * round + index))
                .collect();
            frontier.add(nodes.iter().copied(), limit);
            expected.extend(nodes);
            expected.retain(|near| near.distance() <= limit);

            for near in frontier.pop(limit) {
                assert_eq!(near.is_within(limit).then_some(near), expected.pop_first());
            }
        }
        assert!(expected.is_empty());
    }
}
