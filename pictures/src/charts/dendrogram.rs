//! Hierarchical clustering of a heat map's rows or columns, which puts like ones side by side.

/// Values are kept within this, so that their squares are finite.
const MAX_MAGNITUDE: f64 = 1e100;

pub(super) struct Dendrogram {
    /// The leaves, in the order that they are drawn.
    pub order: Vec<usize>,
    /// Empty if no tree is to be drawn.
    pub merges: Vec<Merge>,
}

/// The top of a leaf or a cluster.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Along the leaves, which are at 0, 1, 2 and so on.
    pub position: f64,
    /// From 0 for a leaf to 1 for the root.
    pub height: f64,
}

/// Two clusters that are joined at a height.
pub(super) struct Merge {
    children: [Node; 2],
    height: f64,
}

impl Merge {
    /// The path that draws it: up from one child, across, and down to the other.
    pub fn bracket(&self) -> [Node; 4] {
        let [first, second] = self.children;
        let height = self.height;
        [first, Node { height, ..first }, Node { height, ..second }, second]
    }
}

impl Dendrogram {
    /// So many leaves in their own order, with no tree.
    pub fn flat(leaf_count: usize) -> Self {
        Self { order: (0..leaf_count).collect(), merges: Vec::new() }
    }

    /// By average linkage on the Euclidean distance between vectors.
    pub fn cluster(vectors: &[Vec<f64>]) -> Self {
        let leaf_count = vectors.len();
        if leaf_count < 3 {
            return Self::flat(leaf_count);
        }

        let mut distances = Vec::new();
        for (index, vector) in vectors.iter().enumerate() {
            distances.extend(vectors[index + 1..].iter().map(|other| distance(vector, other)));
        }
        let linkage = kodama::linkage(&mut distances, leaf_count, kodama::Method::Average);
        let steps = linkage.steps();

        // kodama numbers the leaves first, and then the cluster that each step makes. A walk down
        // from the last, which is the root, meets the leaves in an order where no branches cross.
        let mut order = Vec::new();
        let mut nodes = vec![Node { position: 0.0, height: 0.0 }; leaf_count];
        let mut pending = vec![leaf_count + steps.len() - 1];
        while let Some(cluster) = pending.pop() {
            if cluster < leaf_count {
                nodes[cluster].position = order.len() as f64;
                order.push(cluster);
            } else {
                let step = &steps[cluster - leaf_count];
                pending.extend([step.cluster2, step.cluster1]);
            }
        }

        let root_dissimilarity = steps[steps.len() - 1].dissimilarity.max(f64::MIN_POSITIVE);
        let mut merges = Vec::new();
        for step in steps {
            let children = [nodes[step.cluster1], nodes[step.cluster2]];
            let position = f64::midpoint(children[0].position, children[1].position);
            let height = step.dissimilarity / root_dissimilarity;
            nodes.push(Node { position, height });
            merges.push(Merge { children, height });
        }
        Self { order, merges }
    }
}

/// The Euclidean distance, with a missing value as 0.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let usable =
        |value: f64| if value.is_nan() { 0.0 } else { value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) };
    a.iter().zip(b).map(|(&a, &b)| (usable(a) - usable(b)).powi(2)).sum::<f64>().sqrt()
}
