// One metric on every device that has it, on one chart.

/** @param {Entry[]} entries In one unit. @param {Point[][]} series Each entry's points. */
function devicesChart(entries, series) {
  const lines = series.map((points) => points.filter((point) => point.excluded === null));
  const all = lines.flat();
  if (all.length === 0) return nothing("No run of this metric counts yet.");
  const xs = [...new Set(all.map((point) => point.time))].sort((a, b) => a - b);
  const [{ name, unit }] = entries;
  /** @type {Omit<ChartSpec, "options">} */
  const spec = {
    title: `${name} on all devices`,
    xs,
    legend: entries.map(({ device }, at) => lineSwatch(device, at)),
    describe: (index) => {
      const latest = entries.map(({ device }, at) => {
        const point = lines[at].findLast(({ time }) => time <= xs[index]);
        const value = point && h("span", {}, amount(point.value, unit), h("small", {}, date(point.time)));
        return /** @type {[string, Child]} */ ([device, value ?? "no run yet"]);
      });
      return facts([["As of", dateAndTime(xs[index])], ...latest]);
    },
    paint: (ctx, plot) => {
      clipToPlot(ctx, plot);
      lines.forEach((points, at) => {
        const corners = points.map((point) => place(plot, point.time, point.value));
        stroke(ctx, corners, hue(at), 2, DASHES[at % DASHES.length]);
        for (const [x, y] of corners.slice(-1)) marker(ctx, x, y, 4, hue(at), at);
      });
    },
  };
  const valueRange = (/** @type {number} */ from, /** @type {number} */ to) =>
    padded(all.filter(({ time }) => time >= from && time <= to).map((point) => point.value));
  return timeChart(spec, unit, valueRange, Math.min(...lines.flatMap((points) => points.slice(-120)[0]?.time ?? [])));
}
