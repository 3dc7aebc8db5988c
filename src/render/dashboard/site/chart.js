// What every chart has: axes and a cursor from uPlot, a legend, a readout, keys and a way to save it.

/**
 * @typedef {object} ChartSpec
 * @property {string} title For the saved picture and for screen readers.
 * @property {number[]} xs Ascending.
 * @property {Swatch[]} legend
 * @property {Partial<PlotOptions>} options
 * @property {(ctx: CanvasRenderingContext2D, plot: Plot) => void} paint In CSS pixels from the plotting area's corner.
 * @property {(index: number) => Node} describe The readout for one of `xs`.
 * @property {number} [first] The one that the readout starts at; by default the last.
 * @property {boolean} [startsHeld]
 * @property {(x: number | null) => void} [onHold] Told of the point that is held, or that none is.
 */

/** Charts on the page, which hold listeners until they are destroyed. @type {(() => void)[]} */
const chartDisposers = [];

/** @param {ChartSpec} spec */
function chart(spec) {
  const label = `${spec.title}. Left and right arrows move between points.`;
  const area = h("div", { class: "plot", tabindex: "0", role: "group", "aria-label": label });
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  const mark = h("div", { class: "held", hidden: "" });
  let [shown, held] = [-1, Boolean(spec.startsHeld)];
  const show = (/** @type {number} */ index) => {
    if (index !== shown) readout.replaceChildren(spec.describe(index));
    shown = index;
  };
  const placeMark = (/** @type {Plot} */ plot) => {
    // A chart that lies on its side has no upright line to stand for a point.
    mark.hidden = !held || Boolean(plot.scales.x.ori);
    mark.style.left = `${plot.valToPos(spec.xs[shown], "x")}px`;
  };
  const follow = (/** @type {Plot} */ { cursor }) => typeof cursor.idx === "number" && !held && show(cursor.idx);
  const plot = newPlot(spec, area, follow, placeMark);
  plot.over.append(mark);
  show(spec.first ?? spec.xs.length - 1);

  const select = (/** @type {number} */ index, /** @type {boolean} */ hold) => {
    show(index);
    held = hold;
    placeMark(plot);
    spec.onHold?.(held ? spec.xs[shown] : null);
  };
  // A click holds the readout, so that the pointer can travel to a link in it.
  plot.over.addEventListener("click", (event) => {
    const index = plot.posToIdx(plot.scales.x.ori ? event.offsetY : event.offsetX);
    select(index, !held || index !== shown);
  });
  area.addEventListener("keydown", (event) => {
    const last = spec.xs.length - 1;
    const wanted = { ArrowLeft: shown - 1, ArrowRight: shown + 1, Home: 0, End: last, Escape: shown }[event.key];
    if (wanted === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    select(Math.max(0, Math.min(last, wanted)), held && event.key !== "Escape");
    pointAt(plot, spec.xs[shown]);
  });

  const tools = h(
    "div",
    { class: "tools" },
    button("Save picture", () => savePicture(spec, plot)),
  );
  const figure = h("figure", {}, h("div", { class: "chart-top" }, legend(spec.legend), tools), area, readout);
  return { figure, area, tools, plot, select, selected: () => spec.xs[shown] };
}

/** @param {ChartSpec} spec @param {HTMLElement} area @param {(plot: Plot) => void} onCursor
 * @param {(plot: Plot) => void} onDraw */
function newPlot(spec, area, onCursor, onDraw) {
  const draw = (/** @type {Plot} */ plot) => {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.translate(bbox.left, bbox.top);
    ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
    spec.paint(ctx, plot);
    ctx.restore();
  };
  const size = () => ({
    width: area.clientWidth || 600,
    height: spec.options.height ?? (innerWidth < 640 ? 280 : 380),
  });
  /** @type {PlotOptions} */
  const options = {
    series: [{}, { scale: "y", paths: () => null, points: { show: false } }],
    cursor: { y: false, points: { show: false }, drag: { x: false, setScale: false } },
    legend: { show: false },
    padding: [22, 14, 0, 0],
    ...spec.options,
    ...size(),
    hooks: { ...spec.options.hooks, draw: [draw, onDraw], setCursor: [onCursor] },
  };
  const plot = new uPlot(options, [spec.xs, spec.xs], area);
  const observer = new ResizeObserver(() => plot.setSize(size()));
  observer.observe(area);
  chartDisposers.push(() => {
    observer.disconnect();
    plot.destroy();
  });
  return plot;
}

/** Moves the cursor to `x`, and the view too if it must. @param {Plot} plot @param {number} x */
function pointAt(plot, x) {
  const [min, max] = visible(plot);
  const shift = Math.min(0, x - min) + Math.max(0, x - max);
  if (shift) plot.batch(() => plot.setScale("x", { min: min + shift, max: max + shift }));
  const position = plot.valToPos(x, "x");
  plot.setCursor(plot.scales.x.ori ? { left: 1, top: position } : { left: position, top: 1 }, false);
}

/** @param {Plot} plot @returns {[number, number]} */
function visible(plot) {
  return [plot.scales.x.min ?? 0, plot.scales.x.max ?? 0];
}

/** @param {Plot} plot @param {number} x @param {number} y @returns {[number, number]} */
function place(plot, x, y) {
  return [plot.valToPos(x, "x"), plot.valToPos(y, "y")];
}

/** The plotting area's width and height. @param {Plot} plot */
function extent({ bbox }) {
  return [bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio];
}

/** @param {CanvasRenderingContext2D} ctx @param {Plot} plot */
function clipToPlot(ctx, plot) {
  const [width, height] = extent(plot);
  ctx.beginPath();
  ctx.rect(0, -22, width + 6, height + 22);
  ctx.clip();
}

/** @param {PlotAxis} own @returns {PlotAxis} */
function axis(own = {}) {
  return {
    font: FONT,
    stroke: colour("muted"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...own,
  };
}

/** Ticks that are round in the unit shown, which for bytes is a power of two. @param {Unit} unit */
function valueAxis(unit) {
  const steps = Array.from({ length: 30 }, (_, at) => [1, 2, 5].map((step) => step * 10 ** (at - 12))).flat();
  /** @type {PlotAxis["splits"]} */
  const splits = (_plot, _axis, min, max, increment) => {
    const [factor] = multiple(Math.max(-min, max), unit);
    const step = (steps.find((step) => step * factor >= increment * 0.99) ?? increment / factor) * factor;
    const first = Math.ceil(min / step);
    return Array.from({ length: Math.min(50, Math.floor(max / step) - first + 1) }, (_, at) => (first + at) * step);
  };
  /** @type {PlotAxis["values"]} */
  const values = (_plot, ticks) => {
    const [factor, symbol] = multiple(Math.max(...ticks.map(Math.abs)), unit);
    return ticks.map((tick) => `${Number((tick / factor).toPrecision(7))} ${symbol}`.trim());
  };
  /** @type {PlotAxis["size"]} */
  const size = (_plot, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length));
  return axis({ splits, values, size, space: 44 });
}

/** The extremes of some values, with room round them. @param {number[]} values @returns {[number, number]} */
function padded(values) {
  const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  const high = values.reduce((a, b) => Math.max(a, b), low);
  const room = Math.max((high - low) * 0.08, Math.abs(high) * 0.002) || 1;
  return [low < 0 ? low - room : Math.max(0, low - room), high + room];
}

/** @param {Swatch[]} swatches */
function legend(swatches) {
  const item = (/** @type {Swatch} */ { label, paint }) => {
    const [sample, ctx] = canvas(24, 14);
    paint(ctx);
    return h("li", {}, sample, label);
  };
  return h("ul", { class: "legend" }, ...swatches.map(item));
}

/** Downloads the chart as a PNG, with its title and legend. @param {ChartSpec} spec @param {Plot} plot */
function savePicture(spec, plot) {
  const [margin, line] = [16, 22];
  const [, ruler] = canvas(1, 1);
  ruler.font = FONT;
  let [x, y] = [margin, margin + line + 6];
  const keys = spec.legend.map((swatch) => {
    const width = 48 + ruler.measureText(swatch.label).width;
    if (x > margin && x + width > plot.width) [x, y] = [margin, y + line];
    x += width;
    return { swatch, left: x - width, top: y };
  });
  const [picture, ctx] = canvas(plot.width + 2 * margin, y + line + plot.height + margin);
  fill(ctx, box(0, 0, picture.width, picture.height), colour("card"));
  Object.assign(ctx, { font: "600 15px system-ui, sans-serif", fillStyle: colour("text") });
  ctx.fillText(spec.title, margin, margin + 12, plot.width);
  ctx.drawImage(plot.ctx.canvas, margin, y + line, plot.width, plot.height);
  for (const { swatch, left, top } of keys) {
    ctx.save();
    ctx.translate(left, top);
    swatch.paint(ctx);
    caption(ctx, swatch.label, 30, 7, colour("muted"));
    ctx.restore();
  }
  const name = spec.title
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 100);
  h("a", { href: picture.toDataURL("image/png"), download: `${name}.png` }).click();
}
