//! Minimises a smooth convex function by L-BFGS (Nocedal and Wright, algorithm 7.4), starting from
//! a diagonal approximation of its Hessian.

use std::collections::VecDeque;

use crate::stats::dot;

const MAX_STEPS: usize = 500;

/// How many steps are remembered.
const MEMORY: usize = 8;

/// A step that was taken, and what it did to the gradient: s and y in the textbook.
struct Step {
    moved: Vec<f64>,
    gradient_change: Vec<f64>,
    /// The dot product of the two.
    curvature: f64,
}

/// Moves `point` to the minimum of a positive function, until a step promises less than `tolerance`
/// times its value. `evaluate` gives the value and the gradient at a point.
pub(super) fn minimise(
    point: &mut Vec<f64>,
    hessian_diagonal: &[f64],
    tolerance: f64,
    evaluate: impl Fn(&[f64]) -> (f64, Vec<f64>),
) {
    let (mut value, mut gradient) = evaluate(point);
    let mut steps = VecDeque::new();
    for _ in 0..MAX_STEPS {
        let ascent = newton_direction(&gradient, hessian_diagonal, &steps);
        let promised = dot(&gradient, &ascent);
        if promised <= tolerance * value {
            return;
        }

        // Backtrack until the value falls by a fair part of what was promised (the Armijo
        // condition).
        let try_length = |length: f64| {
            let mut next = point.clone();
            add_multiple(&mut next, -length, &ascent);
            let (next_value, next_gradient) = evaluate(&next);
            let has_fallen = next_value <= value - 1e-4 * length * promised;
            has_fallen.then_some((next, next_value, next_gradient))
        };
        let mut lengths = (0..12).map(|shortenings| 0.3_f64.powi(shortenings));
        // If no step helps, what is left is round-off.
        let Some((next, next_value, next_gradient)) = lengths.find_map(try_length) else { return };

        let moved = difference(&next, point);
        let gradient_change = difference(&next_gradient, &gradient);
        let curvature = dot(&moved, &gradient_change);
        // Only such a step keeps the approximation positive definite.
        if curvature > 0.0 {
            if steps.len() == MEMORY {
                steps.pop_front();
            }
            steps.push_back(Step { moved, gradient_change, curvature });
        }
        *point = next;
        value = next_value;
        gradient = next_gradient;
    }
}

/// The gradient times the inverse of the Hessian, as the remembered steps suggest that to be: the
/// two-loop recursion.
fn newton_direction(
    gradient: &[f64],
    hessian_diagonal: &[f64],
    steps: &VecDeque<Step>,
) -> Vec<f64> {
    let mut direction = gradient.to_vec();
    let mut alphas = Vec::with_capacity(steps.len());
    for step in steps.iter().rev() {
        let alpha = dot(&step.moved, &direction) / step.curvature;
        add_multiple(&mut direction, -alpha, &step.gradient_change);
        alphas.push(alpha);
    }

    // The guess has the right shape, and the last step says how large it should be.
    let scale = steps.back().map_or(1.0, |last| {
        let changes = last.gradient_change.iter().zip(hessian_diagonal);
        last.curvature / changes.map(|(change, guess)| change * change / guess).sum::<f64>()
    });
    for (component, guess) in direction.iter_mut().zip(hessian_diagonal) {
        *component *= scale / guess;
    }

    for (step, alpha) in steps.iter().zip(alphas.into_iter().rev()) {
        let correction = alpha - dot(&step.gradient_change, &direction) / step.curvature;
        add_multiple(&mut direction, correction, &step.moved);
    }
    direction
}

fn add_multiple(sum: &mut [f64], times: f64, term: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += times * term;
    }
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}
