// The only way by which a name, a text or a number gets into a statement.

/** Most of these would do as bare names too, but quotes are never wrong. */
export const KEYWORDS = new Set(
  `ALL AND AS ASC ASK AT BETWEEN BOX BUFFER BY CASE CAST CHANGE CLUSTER CONTROLLING CORRELATE DESC
  DESCRIBE DIMENSIONS DISTINCT ELSE END ESTIMATE EXACT EXCLUDE EXPLAIN FALSE FILTER FOR FROM GIVEN
  GROUP HAVING HOLD ILIKE IN INNER INTERPRET INTO IS JOIN KM LEFT LIKE LIMIT MODEL NEAREST NOT NULL
  OF OFFSET ON OPTIONS OR ORDER OUT OVER PARTITION PLACE POINT POLYGON PREDICT ROWS SAMPLE SELECT
  SHOW SIMILAR SITES SPREAD THEN TO TRUE UNION UNLIKE USING VALIDATE VALUES VARIABLES VECTOR VERSUS
  WHEN WHERE WITH WITHIN YEARS`.split(/\s+/),
);

export function quoteName(name) {
  const isPlain = /^[A-Za-z_][A-Za-z0-9_]*$/.test(name) && !KEYWORDS.has(name.toUpperCase());
  return isPlain ? name : `"${name.replaceAll('"', '""')}"`;
}

export function quoteText(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/** Six decimals of a degree are 0.1 m. */
export function quoteNumber(number) {
  if (!Number.isFinite(number)) throw new TypeError(`${number} is not a number`);
  return String(Number(number.toFixed(6)));
}
