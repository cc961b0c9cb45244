// The rows that came with a page, as `data.rs` packs them.

/** Degrees, from the steps between them. */
export function fromSteps({ unit, steps }) {
  let units = 0;
  return steps.map((step) => {
    if (step === null) return null;
    units += step;
    return units / unit;
  });
}

/** With NaN for null. Whole numbers come as text, as they may be too long for a number. */
export function asNumbers(values) {
  return Float64Array.from(values, (value) => (value === null ? Number.NaN : Number(value)));
}

export function valueLine(name, value) {
  return `${name}: ${value ?? "no value"}`;
}

export class Columns {
  #columns;

  constructor(columns) {
    this.#columns = columns.map(({ name, values }) => ({
      name,
      values: values.steps ? fromSteps(values) : values,
    }));
  }

  numbers(name) {
    const isIt = (column) => column.name.toLowerCase() === name.toLowerCase();
    return asNumbers(this.#columns.find(isIt).values);
  }

  /** A line for each of a row's values. */
  describe(row) {
    return this.#columns.map(({ name, values }) => valueLine(name, values[row]));
  }
}
