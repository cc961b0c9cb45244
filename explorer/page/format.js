// Numbers and places as people read them.

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** Words that start the server's messages, and are seldom the names of columns. */
const OPENING_WORDS = new Set(
  `a add all an at choose copy did draw each every expected export for give if import in it its leave
  make no none one only pick put say some that the there these they this to try use with write`.split(
    /\s+/,
  ),
);

export function formatCount(count) {
  return grouped.format(count);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

/** To some significant digits, but never rounding the whole part. */
export function formatNumber(number, digits = 4) {
  const size = Math.abs(number);
  if (size !== 0 && (size < 1e-5 || size >= 1e15)) return number.toExponential(2);
  if (size >= 10 ** (digits - 1)) return grouped.format(number);
  return String(Number(number.toPrecision(digits)));
}

/** Any value of a row. Integers may be years or codes, and so have no separators. */
export function formatValue(value, digits = 4) {
  if (value === null) return "no value";
  if (Array.isArray(value)) return `[${counted(value.length, "number")}]`;
  if (typeof value === "number" && !Number.isInteger(value)) return formatNumber(value, digits);
  return String(value);
}

/** Labels for the ends and the middle of a scale, with enough digits to tell them apart. */
export function formatScale(low, high) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits =
    high > low ? Math.min(8, Math.max(3, Math.ceil(Math.log10(size / (high - low))) + 2)) : 4;
  // An end that is near 0 needs no more decimals than the other.
  const step = high > low ? Math.min(1, 10 ** (Math.floor(Math.log10(high - low)) - 2)) : null;
  const rounded = (value) => (step === null ? value : Math.round(value / step) * step);
  return [low, (low + high) / 2, high].map((value) => formatNumber(rounded(value), digits));
}

export function formatShare(share) {
  if (share > 0 && share < 0.001) return "under 0.1%";
  return `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

export function formatArea(hectares) {
  if (hectares >= 10_000) return `${formatNumber(hectares / 100, 3)} km²`;
  return `${formatNumber(hectares, 3)} ha`;
}

export function formatDistance(km) {
  return km < 1 ? `${formatNumber(km * 1000, 2)} m` : `${formatNumber(km, 2)} km`;
}

export function formatPlace({ lon, lat }, decimals = 4) {
  const degrees = (value, sides) => `${Math.abs(value).toFixed(decimals)}° ${sides[+(value < 0)]}`;
  return `${degrees(lat, "NS")}, ${degrees(lon, "EW")}`;
}

/** The server's messages start in lower case, to follow "error:". A name must keep its case. */
export function sentence(message) {
  const isOrdinary = OPENING_WORDS.has(message.split(" ", 1)[0]);
  const text = isOrdinary ? message[0].toUpperCase() + message.slice(1) : message;
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

/** The greatest of 1, 2 or 5 times a power of ten that is no more than a positive number. */
export function roundDown(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  const step = [5, 2].find((each) => each * power <= number) ?? 1;
  return Number((step * power).toPrecision(1));
}

export function cssColour([red, green, blue]) {
  return `rgb(${red} ${green} ${blue})`;
}
