// A breakdown as shares of its latest run, and as a stack over time.

/** @param {Layer} layer @param {number} at @param {number} total @param {Unit} unit @returns {[string, Child]} */
function describeLayer({ label, entry, values }, at, total, unit) {
  const value = values.at(at) ?? null;
  const text = value === null ? "not measured" : `${amount(value, unit)} · ${percent((100 * value) / (total || 1))}`;
  return [label, entry ? seriesLink(entry.device, entry.name, text) : text];
}

/** @param {string} title @param {Layer[]} all @param {Unit} unit */
function shareChart(title, all, unit) {
  const layers = all.filter(({ values }) => values.at(-1) !== null);
  const total = layersSum(layers, -1);
  const shares = layers.map(({ values }) => (100 * (values.at(-1) ?? 0)) / (total || 1));
  const xs = layers.map((_, at) => at);
  const [, ruler] = canvas(1, 1);
  ruler.font = FONT;
  const labels = layers.map(({ label }) => fitted(ruler, label, Math.min(240, innerWidth / 3.5)));
  /** @type {Partial<PlotOptions>} */
  const options = {
    height: 28 * layers.length + 40,
    padding: [4, 14, 0, 0],
    cursor: { x: false, y: false, points: { show: false }, drag: { x: false, y: false, setScale: false } },
    scales: {
      x: { time: false, ori: 1, dir: -1, range: [-0.5, layers.length - 0.5] },
      y: { ori: 0, range: [0, Math.max(1, ...shares) * 1.22] },
    },
    axes: [
      axis({
        side: 3,
        stroke: colour("text"),
        grid: { show: false },
        splits: () => xs,
        values: () => labels,
        size: 14 + Math.max(...labels.map((label) => ruler.measureText(label).width)),
      }),
      axis({
        side: 2,
        size: 30,
        space: 90,
        values: (_plot, ticks) => ticks.map((tick) => (tick > 100 ? "" : `${tick}%`)),
      }),
    ],
  };
  /** @type {ChartSpec["paint"]} */
  const paint = (ctx, plot) =>
    shares.forEach((share, at) => {
      const [y, x] = place(plot, at, share);
      fill(ctx, box(0, y - 9, x, y + 9), hatching(ctx, Math.min(all.indexOf(layers[at]), MOST_LAYERS - 1)));
      caption(ctx, percent(share), x + 6, y, colour("text"));
    });
  const describe = (/** @type {number} */ at) =>
    facts([["Total", h("strong", {}, amount(total, unit))], describeLayer(layers[at], -1, total, unit)]);
  return chart({ title: `Share of ${title}`, xs, legend: [], options, paint, describe, first: 0 }).figure;
}

/** @param {string} title @param {number[]} times @param {Layer[]} layers @param {Unit} unit */
function stackChart(title, times, layers, unit) {
  const tops = layers.map((_, depth) => times.map((_, at) => layersSum(layers.slice(0, depth + 1), at)));
  const totals = tops[tops.length - 1];
  /** @type {Omit<ChartSpec, "options">} */
  const spec = {
    title,
    xs: times,
    legend: layers.map(({ label }, at) => hatchedSwatch(label, at)),
    describe: (at) =>
      facts([
        ["Run", dateAndTime(times[at])],
        ["Total", h("strong", {}, amount(totals[at], unit))],
        ...layers.map((layer) => describeLayer(layer, at, totals[at], unit)),
      ]),
    paint: (ctx, plot) => {
      // A lone run has no width of its own.
      const reach = times.length === 1 ? [-DAY / 4, DAY / 4] : [0];
      const outline = (/** @type {number[]} */ values) =>
        times.flatMap((time, at) => reach.map((shift) => place(plot, time + shift, values[at])));
      clipToPlot(ctx, plot);
      tops.forEach((top, depth) => {
        fill(ctx, [...outline(top), ...outline(tops[depth - 1] ?? times.map(() => 0)).reverse()], hatching(ctx, depth));
        stroke(ctx, outline(top), colour("card"), 1);
      });
    },
  };
  return timeChart(spec, unit, (from, to) =>
    padded([0, ...totals.filter((_, at) => times[at] >= from && times[at] <= to)]),
  );
}
