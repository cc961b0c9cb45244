// Makes the maps respond. Everything is already drawn: this only looks up the row under the
// pointer, moves the handle, switches settings, and veils the cells that a brush leaves out.

const tip = document.getElementById("tip");

async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, index) => letters.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** The row that each pixel of a map shows, or -1. */
function pixelRows({ runs, maps: [map] }) {
  const rows = new Int32Array(map.width * map.height);
  for (let run = 0, start = 0; run < runs.length; start += runs[run + 1], run += 2) {
    rows.fill(runs[run], start, start + runs[run + 1]);
  }
  return rows;
}

/** Where a pointer is, in the figure's own pixels. */
function position(svg, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
}

function inside(frame, { x, y }) {
  return x >= frame.x && x < frame.x + frame.width && y >= frame.y && y < frame.y + frame.height;
}

/** Shows the values of the row under the pointer, and any lines that `more` gives for it. */
function hover(svg, data, rowAt, more) {
  svg.addEventListener("pointerleave", () => (tip.hidden = true));
  svg.addEventListener("pointermove", (event) => {
    const at = position(svg, event);
    const map = event.buttons ? undefined : data.maps.find((frame) => inside(frame, at));
    const row = map ? rowAt[Math.floor(at.y - map.y) * map.width + Math.floor(at.x - map.x)] : -1;
    tip.hidden = row < 0;
    if (tip.hidden) return;
    const lines = data.columns.map(({ name, values }) => `${name}: ${values[row] ?? "no value"}`);
    tip.textContent = [...lines, ...more(row)].join("\n");
    tip.style.left = `${Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

/** Calls `move` with the start and the pointer, once a frame, during a drag that starts in `frame`. */
function drag(svg, frame, move) {
  let start, latest, waiting;
  const report = (event) => {
    const from = start;
    latest = position(svg, event);
    waiting ??= requestAnimationFrame(() => ((waiting = undefined), move(from, latest)));
  };
  svg.addEventListener("pointerdown", (event) => {
    start = inside(frame, position(svg, event)) ? position(svg, event) : undefined;
    if (start) svg.setPointerCapture(event.pointerId), report(event);
  });
  svg.addEventListener("pointermove", (event) => start && report(event));
  svg.addEventListener("lostpointercapture", () => (start = undefined));
}

/** The handle between the predicted map and the measured. */
function swipe(svg, map) {
  const handle = svg.querySelector(".handle");
  const place = (percent) => {
    const width = (Math.min(Math.max(percent, 0), 100) / 100) * map.width;
    svg.querySelector("clipPath rect").setAttribute("width", width);
    handle.setAttribute("transform", `translate(${width - Math.floor(map.width / 2)} 0)`);
    handle.setAttribute("aria-valuenow", Math.round((100 * width) / map.width));
  };
  drag(svg, map, (_, at) => place((100 * (at.x - map.x)) / map.width));
  handle.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -5, ArrowRight: 5 }[event.key];
    if (step) place(Number(handle.getAttribute("aria-valuenow")) + step);
  });
}

/** A canvas over a frame's data and under its labels, with a word for each of its pixels. */
function overlay(svg, frame) {
  const holder = document.createElementNS(svg.namespaceURI, "foreignObject");
  const canvas = Object.assign(document.createElement("canvas"), { width: frame.width, height: frame.height });
  for (const name in frame) holder.setAttribute(name, frame[name]);
  holder.append(canvas);
  [...svg.querySelectorAll(".setting")].at(-1).after(holder);
  const context = canvas.getContext("2d");
  const image = context.createImageData(frame.width, frame.height);
  return { context, words: new Uint32Array(image.data.buffer), show: () => context.putImageData(image, 0, 0) };
}

/** Brushing the scatter picks rows. Returns what redraws them, for when the setting changes. */
function brush(figure, svg, data, rowAt, setting) {
  const [VEIL, PICKED] = [0xe8f6f5f4, 0xff222222];
  const { scatter, standIns } = data;
  const [points, cells] = [overlay(svg, scatter), overlay(svg, data.maps[0])];
  const [picked, lit] = [new Uint8Array(standIns.length), new Uint8Array(standIns.length)];
  const coordinates = () => {
    const { range: [low, high], measured, predicted } = setting();
    const scale = (value) => (value === null ? NaN : ((value - low) / (high - low)) * (scatter.width - 1));
    return [Float32Array.from(measured, scale), Float32Array.from(predicted, (value) => scatter.height - 1 - scale(value))];
  };
  let [xs, ys] = coordinates();

  const redraw = () => {
    let count = 0;
    lit.fill(0);
    points.words.fill(0);
    for (let row = 0; row < picked.length; row++) {
      if (!picked[row]) continue;
      count++;
      lit[standIns[row]] = 1;
      const pixel = Math.round(ys[row]) * scatter.width + Math.round(xs[row]);
      for (const step of [0, -1, 1, -scatter.width, scatter.width]) points.words[pixel + step] = PICKED;
    }
    for (let pixel = 0; pixel < rowAt.length; pixel++) {
      cells.words[pixel] = count && rowAt[pixel] >= 0 && !lit[rowAt[pixel]] ? VEIL : 0;
    }
    points.show();
    cells.show();
    const rows = `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
    figure.querySelector("output").textContent = count ? `${rows} picked. Click the scatter to clear.` : "";
  };
  drag(svg, scatter, (start, at) => {
    const [left, right] = [start.x - scatter.x, at.x - scatter.x].sort((a, b) => a - b);
    const [top, bottom] = [start.y - scatter.y, at.y - scatter.y].sort((a, b) => a - b);
    for (let row = 0; row < picked.length; row++) {
      picked[row] = xs[row] > left && xs[row] < right && ys[row] > top && ys[row] < bottom;
    }
    redraw();
    points.context.lineWidth = 2;
    points.context.strokeRect(left, top, right - left, bottom - top);
  });
  return () => (([xs, ys] = coordinates()), redraw());
}

async function start(figure) {
  const data = await unpack(figure.dataset.rows);
  const [svg, rowAt] = [figure.querySelector("svg"), pixelRows(data)];
  let current = 0;
  const setting = () => data.settings[current];
  hover(svg, data, rowAt, (row) => {
    const sides = current ? ["measured", "predicted"] : [];
    return sides.map((side) => `${side}, ${setting().name.toLowerCase()}: ${setting()[side][row] ?? "no value"}`);
  });
  if (data.settings) {
    svg.classList.add("draggable");
    swipe(svg, data.maps[0]);
    const redraw = brush(figure, svg, data, rowAt, setting);
    const each = (selector, change) => figure.querySelectorAll(selector).forEach(change);
    const choose = (chosen) => {
      current = chosen;
      each(".setting", (group, index) => group.setAttribute("display", index === chosen ? "inline" : "none"));
      each("button", (button, index) => button.setAttribute("aria-pressed", index === chosen));
      each("tbody tr", (line, index) => line.classList.toggle("current", index === chosen));
      redraw();
    };
    each("button", (button, index) => button.addEventListener("click", () => choose(index)));
    choose(0);
  }
  delete figure.dataset.rows;
}

await Promise.all([...document.querySelectorAll("figure[data-rows]")].map(start));
