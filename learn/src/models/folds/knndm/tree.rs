//! A k-d tree of points in space, which finds the nearest point, or the nearest in another part.
//!
//! kNNDM asks how far rows are from the other folds, for many ways of dealing the folds. An index of
//! each fold would have to be built again every time. This tree is built once. Each dealing only
//! marks the nodes that lie wholly in one part, and a search from that part skips those.

use std::ops::Range;

use landql_geo::EARTH_RADIUS_KM;

/// Kilometres from the Earth's centre, in which the poles and 180 degrees are no special case.
pub(super) type Xyz = [f64; 3];

const LEAF_POINTS: usize = 16;

pub(super) struct KdTree {
    /// In an order where each node's points lie together.
    entries: Vec<Entry>,
    /// Children come before their parents, so the root is last.
    nodes: Vec<Node>,
}

struct Entry {
    xyz: Xyz,
    /// Among the points that the tree was made of.
    index: usize,
}

struct Node {
    /// The corners of the box round its points.
    low: Xyz,
    high: Xyz,
    entries: Range<usize>,
    children: Option<[usize; 2]>,
}

/// The nearest point so far.
pub(super) struct Found {
    pub index: usize,
    squared_chord: f64,
}

/// A tree whose points are divided into parts, such as polygons or folds.
pub(super) struct PartedTree<'a> {
    tree: &'a KdTree,
    part_of_entry: Vec<u32>,
    /// `None` for a node that has points of several parts.
    part_of_node: Vec<Option<u32>>,
}

pub(super) fn squared_chord(a: Xyz, b: Xyz) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

impl KdTree {
    /// There must be at least one point.
    pub fn new(points: impl Iterator<Item = Xyz>) -> Self {
        let entries = points.enumerate().map(|(index, xyz)| Entry { xyz, index }).collect();
        let mut tree = Self { entries, nodes: Vec::new() };
        tree.add_node(0..tree.entries.len());
        tree
    }

    /// Adds the node of some entries, after those beneath it, and gives its index.
    fn add_node(&mut self, range: Range<usize>) -> usize {
        let entries = &mut self.entries[range.clone()];
        let mut low = [f64::INFINITY; 3];
        let mut high = [f64::NEG_INFINITY; 3];
        for entry in &*entries {
            for axis in 0..3 {
                low[axis] = low[axis].min(entry.xyz[axis]);
                high[axis] = high[axis].max(entry.xyz[axis]);
            }
        }

        // It is split at the median of its longest side.
        let mut children = None;
        if entries.len() > LEAF_POINTS {
            let side = |&axis: &usize| high[axis] - low[axis];
            let axis = (0..3).max_by(|a, b| side(a).total_cmp(&side(b))).unwrap_or(0);
            let half = entries.len() / 2;
            entries.select_nth_unstable_by(half, |a, b| a.xyz[axis].total_cmp(&b.xyz[axis]));

            let middle = range.start + half;
            children = Some([self.add_node(range.start..middle), self.add_node(middle..range.end)]);
        }
        self.nodes.push(Node { low, high, entries: range, children });
        self.nodes.len() - 1
    }

    pub fn nearest(&self, to: Xyz) -> Found {
        Search { tree: self, to, own_part: None }.run()
    }

    /// Divides its points, given the part of each by its index.
    pub fn parted(&self, part_of: impl Fn(usize) -> u32) -> PartedTree<'_> {
        let part_of_entry: Vec<u32> =
            self.entries.iter().map(|entry| part_of(entry.index)).collect();

        let mut part_of_node: Vec<Option<u32>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let parts = &part_of_entry[node.entries.clone()];
            let is_one_part = match node.children {
                Some(children) => {
                    children.iter().all(|&child| part_of_node[child] == Some(parts[0]))
                }
                None => parts.iter().all(|&part| part == parts[0]),
            };
            part_of_node.push(is_one_part.then_some(parts[0]));
        }
        PartedTree { tree: self, part_of_entry, part_of_node }
    }
}

impl PartedTree<'_> {
    /// The nearest point that is not in a part, of which there must be one.
    pub fn nearest_outside(&self, to: Xyz, part: u32) -> Found {
        Search { tree: self.tree, to, own_part: Some((self, part)) }.run()
    }
}

impl Found {
    /// How far it is along the ground.
    pub fn km(&self) -> f64 {
        let diameter = 2.0 * EARTH_RADIUS_KM;
        diameter * (self.squared_chord.sqrt() / diameter).min(1.0).asin()
    }
}

struct Search<'a> {
    tree: &'a KdTree,
    to: Xyz,
    /// The part whose points are passed over.
    own_part: Option<(&'a PartedTree<'a>, u32)>,
}

impl Search<'_> {
    fn run(&self) -> Found {
        let mut found = Found { index: 0, squared_chord: f64::INFINITY };
        self.visit(self.tree.nodes.len() - 1, &mut found);
        found
    }

    fn visit(&self, node: usize, found: &mut Found) {
        if self.own_part.is_some_and(|(parts, own)| parts.part_of_node[node] == Some(own)) {
            return;
        }

        let Some(children) = self.tree.nodes[node].children else {
            for entry in self.tree.nodes[node].entries.clone() {
                let Entry { xyz, index } = self.tree.entries[entry];
                let squared_chord = squared_chord(xyz, self.to);
                let is_own =
                    self.own_part.is_some_and(|(parts, own)| parts.part_of_entry[entry] == own);
                if squared_chord < found.squared_chord && !is_own {
                    *found = Found { index, squared_chord };
                }
            }
            return;
        };

        // What the nearer child holds often rules out the other.
        let mut children = children.map(|child| (child, self.squared_gap(child)));
        if children[1].1 < children[0].1 {
            children.reverse();
        }
        for (child, squared_gap) in children {
            if squared_gap < found.squared_chord {
                self.visit(child, found);
            }
        }
    }

    /// To the nearest place in a node's box.
    fn squared_gap(&self, node: usize) -> f64 {
        let Node { low, high, .. } = &self.tree.nodes[node];
        let nearest = std::array::from_fn(|axis| self.to[axis].max(low[axis]).min(high[axis]));
        squared_chord(nearest, self.to)
    }
}

#[cfg(test)]
mod tests {
    use landql_geo::Point;
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::KdTree;

    #[test]
    fn searches_agree_with_brute_force() {
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        for count in [2, 16, 17, 700] {
            // Three clusters, of which one lies across 180 degrees and one is a single site.
            let point = |index: usize| {
                let (lon, spread) = [(180.0, 2.0), (10.0, 0.01), (-60.0, 0.0)][index % 3];
                let lon = Point::wrap(lon + spread * rng.random_range(-1.0..1.0));
                Point { lon, lat: 60.0 + spread * rng.random_range(-1.0..1.0) }
            };
            let points: Vec<Point> = (0..count).map(point).collect();
            let part_of = |index: usize| (index % 3 + index / 500) as u32;
            let tree = KdTree::new(points.iter().map(|point| point.xyz()));
            let parted = tree.parted(part_of);

            for (index, &point) in points.iter().enumerate() {
                let others = (0..count).filter(|&other| part_of(other) != part_of(index));
                let least = others.map(|other| point.km_to(points[other])).fold(f64::MAX, f64::min);
                let found = parted.nearest_outside(point.xyz(), part_of(index));
                assert!((found.km() - least).abs() < 1e-6);

                let beside = point.moved(index as f64, 3.0);
                let least =
                    points.iter().map(|&other| beside.km_to(other)).fold(f64::MAX, f64::min);
                assert!(
                    (beside.km_to(points[tree.nearest(beside.xyz()).index]) - least).abs() < 1e-6
                );
            }
        }
    }
}
