// Making elements, and the words and numbers that go in them.

/** Children that are strings stay text. */
export function create(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A label at a place in its parent. `position` has lengths in CSS, such as `left`. */
export function placedLabel(kind, text, position) {
  const label = create("span", { class: kind }, text);
  Object.assign(label.style, position);
  return label;
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Round numbers between two, with at most so many steps from the one to the other. */
export function roundTicks(low, high, mostSteps) {
  const leastStep = (high - low) / Math.max(mostSteps, 2);
  const power = 10 ** Math.floor(Math.log10(leastStep));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= leastStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** A tick's number, without the noise of its last bits. */
export function tickLabel(value) {
  const rounded = Number(value.toPrecision(12));
  const needsExponent = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7);
  return (needsExponent ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

/** Labels along the `left` or the `bottom` of an axis that is as long as their parent. */
export function axisLabels(low, high, mostSteps, edge) {
  return roundTicks(low, high, mostSteps).map((tick) =>
    placedLabel("tick", tickLabel(tick), { [edge]: `${(100 * (tick - low)) / (high - low)}%` }),
  );
}

/** A function that runs `work` before the next frame, once however often it is called. */
export function oncePerFrame(work) {
  let isWaiting = false;
  return () => {
    if (isWaiting) return;
    isWaiting = true;
    requestAnimationFrame(() => {
      isWaiting = false;
      work();
    });
  };
}
