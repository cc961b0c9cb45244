// Finding one of some points, `{ xs, ys }`, for a finger that has missed or for an arrow key.

/** Where each arrow key points, with y downwards. */
export const DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The index of the point that costs least, of those that cost less than `limit`, or -1. */
function cheapest({ xs, ys }, cost, limit) {
  let best = -1;
  let least = limit;
  for (let index = 0; index < xs.length; index++) {
    const itsCost = cost(xs[index], ys[index]);
    if (itsCost < least) {
      best = index;
      least = itsCost;
    }
  }
  return best;
}

/** The nearest to a place, or -1 if none is within `reach`. */
export function nearestTo(points, { x, y }, reach = Infinity) {
  return cheapest(points, (otherX, otherY) => (otherX - x) ** 2 + (otherY - y) ** 2, reach ** 2);
}

/** The next from one point in a direction, about `stride` away. At the edge, it is the same one. */
export function nextFrom(points, from, [right, down], stride) {
  const cost = (x, y) => {
    const dx = x - points.xs[from];
    const dy = y - points.ys[from];
    const ahead = dx * right + dy * down;
    const aside = Math.abs(dx * down - dy * right);
    // The cone is wide enough for a hexagon's neighbours, which may be 60 degrees to the side.
    return ahead > aside / 2 ? Math.abs(ahead - stride) + 2 * aside : Infinity;
  };
  const next = cheapest(points, cost, Infinity);
  return next < 0 ? from : next;
}
