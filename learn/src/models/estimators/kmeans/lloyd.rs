//! Lloyd's iterations, which skip the rows that cannot have changed their cluster (Hamerly, 2010).
//!
//! A row's *margin* is how much further its second centre is than its own. When the centres move,
//! the margin falls by at most what its own moved plus the most that any other did. Only a row whose
//! margin may be used up is compared with the centres again, and only one that then changes its
//! cluster is taken from one sum and added to another.

use landql_core::{Context, Result};
use rayon::prelude::*;

use super::centres::{Centres, Nearest};
use crate::models::data::Embeddings;

const MAX_ITERATIONS: usize = 100;

/// The rows that one thread looks at in one go.
const CHUNK_ROWS: usize = 8192;

/// Stands for the cluster of a row that has none yet.
const UNASSIGNED: u16 = u16::MAX;

/// Where the iterations have ended.
pub(super) struct Solution {
    pub centres: Centres,
    /// How many rows each has.
    pub sizes: Vec<usize>,
    /// The sum of the rows' squared distances to their centres.
    pub inertia: f64,
}

/// What is known of a row.
#[derive(Clone, Copy)]
struct Membership {
    cluster: u16,
    /// A lower bound.
    margin: f32,
}

/// A row that has changed its cluster.
struct Transfer {
    row: usize,
    from: u16,
    to: u16,
}

/// Iterates until the centres together move less than `tolerance`.
pub(super) fn refine(
    rows: Embeddings,
    mut centres: Centres,
    tolerance: f32,
    context: &Context,
) -> Result<Solution> {
    let k = centres.vectors().count();
    let mut members = vec![Membership { cluster: UNASSIGNED, margin: 0.0 }; rows.count()];
    let mut sums = ClusterSums { sums: vec![0.0; k * rows.dimension], sizes: vec![0; k] };
    let mut losses = Vec::new();

    for _ in 0..MAX_ITERATIONS {
        let of_chunk = |(chunk, members): (usize, &mut [Membership])| {
            context.check()?;
            Ok(reassign(rows, chunk * CHUNK_ROWS, members, &centres, &losses))
        };
        let transfers: Vec<Vec<Transfer>> =
            members.par_chunks_mut(CHUNK_ROWS).enumerate().map(of_chunk).collect::<Result<_>>()?;
        for transfer in transfers.iter().flatten() {
            sums.transfer(rows.row(transfer.row), transfer);
        }

        let moved = sums.centres(rows, &centres);
        let shifts: Vec<f32> = (0..k)
            .map(|cluster| distance(centres.vectors().row(cluster), moved.vectors().row(cluster)))
            .collect();
        let has_settled = distance(&centres.axes, &moved.axes) < tolerance;
        centres = moved;
        if has_settled {
            break;
        }
        losses = margin_losses(&shifts);
    }

    let mut sizes = vec![0; k];
    let mut inertia = 0.0;
    for nearest in nearest_of_all(rows, &centres) {
        sizes[nearest.centre] += 1;
        inertia += f64::from(nearest.squared_distance);
    }
    Ok(Solution { centres, sizes, inertia })
}

pub(super) fn nearest_of_all(rows: Embeddings, centres: &Centres) -> Vec<Nearest> {
    let of_chunk = |axes: &[f32]| centres.nearest(axes.chunks(rows.dimension));
    let chunks: Vec<_> = rows.axes.par_chunks(CHUNK_ROWS * rows.dimension).map(of_chunk).collect();
    chunks.concat()
}

/// Brings the memberships of the rows from `first` on up to date. `losses` has the most that each
/// cluster's margins have fallen by.
fn reassign(
    rows: Embeddings,
    first: usize,
    members: &mut [Membership],
    centres: &Centres,
    losses: &[f32],
) -> Vec<Transfer> {
    // Every row is written, and one that is not in doubt is overwritten, which takes no branch.
    let mut doubtful = vec![0_u32; members.len()];
    let mut count = 0;
    for (index, member) in (0..).zip(members.iter_mut()) {
        member.margin -= losses.get(usize::from(member.cluster)).unwrap_or(&0.0);
        doubtful[count] = index;
        count += usize::from(member.margin <= 0.0);
    }
    doubtful.truncate(count);

    let found = centres.nearest(doubtful.iter().map(|&index| rows.row(first + index as usize)));
    let mut transfers = Vec::new();
    for (index, nearest) in doubtful.into_iter().zip(found) {
        let member = &mut members[index as usize];
        let cluster = nearest.centre as u16;
        if cluster != member.cluster {
            transfers.push(Transfer {
                row: first + index as usize,
                from: member.cluster,
                to: cluster,
            });
        }
        let margin = nearest.runner_up.sqrt() - nearest.squared_distance.sqrt();
        *member = Membership { cluster, margin };
    }
    transfers
}

/// For each cluster, its own centre's shift plus the greatest of the others'.
fn margin_losses(shifts: &[f32]) -> Vec<f32> {
    let mut sorted = shifts.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let second = sorted.get(1).copied().unwrap_or(0.0);
    shifts.iter().map(|&own| own + if own == sorted[0] { second } else { sorted[0] }).collect()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt()
}

/// The sum of each cluster's vectors, and how many there are.
struct ClusterSums {
    sums: Vec<f64>,
    sizes: Vec<usize>,
}

impl ClusterSums {
    fn transfer(&mut self, vector: &[f32], &Transfer { from, to, .. }: &Transfer) {
        if from != UNASSIGNED {
            self.add(from.into(), vector, -1.0);
            self.sizes[usize::from(from)] -= 1;
        }
        self.add(to.into(), vector, 1.0);
        self.sizes[usize::from(to)] += 1;
    }

    fn add(&mut self, cluster: usize, vector: &[f32], sign: f64) {
        for (sum, &axis) in self.sums[cluster * vector.len()..].iter_mut().zip(vector) {
            *sum += sign * f64::from(axis);
        }
    }

    /// The clusters' means. One that is empty starts again at the row that is worst served.
    fn centres(&self, rows: Embeddings, before: &Centres) -> Centres {
        let mut axes = Vec::with_capacity(self.sums.len());
        let mut worst_last = None;
        for (sums, &size) in self.sums.chunks(rows.dimension).zip(&self.sizes) {
            if size > 0 {
                axes.extend(sums.iter().map(|sum| (sum / size as f64) as f32));
                continue;
            }
            let worst_last = worst_last.get_or_insert_with(|| rows_by_distance(rows, before));
            axes.extend_from_slice(rows.row(worst_last.pop().expect("there are k rows or more")));
        }
        Centres::new(axes, rows.dimension)
    }
}

/// The rows, from the one that is nearest to a centre to the one that is furthest from any.
fn rows_by_distance(rows: Embeddings, centres: &Centres) -> Vec<usize> {
    let nearest = nearest_of_all(rows, centres);
    let mut order: Vec<usize> = (0..rows.count()).collect();
    order.sort_by_key(|&row| nearest[row].squared_distance.to_bits());
    order
}
