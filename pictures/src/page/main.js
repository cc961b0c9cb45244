// Brings a page's figures to life.
//
// A chart is drawn already, and `chart` only makes it respond. Maps come as data: a `scene` has the
// `sites`, the `basemap` and the `view` that they share, and each `map` paints it in its own
// `colours`. `thematic` lays out a map for each column, and `comparison` one beside a `scatter`.
//
// These files are joined into one module, so no two may have the same name at their top level.

import { Chart } from "./chart.js";
import { showComparison } from "./comparison.js";
import { showThematicMaps } from "./thematic.js";

/** JSON that was compressed and put in base 64. */
async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, index) => letters.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// Each has `reveal(target)`, which shows what an entry of the list names, if it can.
const revealers = [...document.querySelectorAll(".chart")].map((holder) => new Chart(holder));

for (const figure of document.querySelectorAll("figure[data-rows]")) {
  const data = await unpack(figure.dataset.rows);
  if (data.settings) showComparison(figure, data);
  else revealers.push(showThematicMaps(figure, data));
  delete figure.dataset.rows;
}

for (const entry of document.querySelectorAll("aside button")) {
  entry.addEventListener("click", () => {
    revealers.find((revealer) => revealer.reveal(entry.dataset.target));
  });
}
