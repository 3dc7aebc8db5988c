// A sweep as grouped bars, and as lines over a size.

/** @param {string} title @param {string} along @param {string[]} ticks @param {SweepGroup[]} groups @param {Unit} unit */
function barChart(title, along, ticks, groups, unit) {
  const xs = ticks.map((_, at) => at);
  const [low, high] = padded([
    0,
    ...groups.flatMap(({ cells }) => cells.flatMap((cell) => (cell ? [cell.low, cell.high, cell.value] : []))),
  ]);
  /** @type {ChartSpec["paint"]} */
  const paint = (ctx, plot) => {
    const slot = Math.min(64, (0.8 * extent(plot)[0]) / ticks.length / groups.length);
    const y = (/** @type {number} */ value) => plot.valToPos(value, "y");
    groups.forEach(({ cells }, group) => {
      const style = hatching(ctx, group);
      cells.forEach((cell, at) => {
        if (!cell) return;
        const x = plot.valToPos(at, "x") + (group - (groups.length - 1) / 2) * slot;
        fill(ctx, box(x - 0.46 * slot, y(cell.value), x + 0.46 * slot, y(0)), style);
        if (cell.high > cell.low && slot > 8) whisker(ctx, x, y(cell.low), y(cell.high), colour("text"));
        if (slot >= 60)
          caption(ctx, amount(cell.value, unit), x, y(Math.max(cell.high, cell.value)) - 10, colour("text"), "center");
      });
    });
  };
  const legend = groups.map(({ label }, at) => hatchedSwatch(label, at));
  /** @type {Partial<PlotOptions>} */
  const options = {
    scales: { x: { time: false, range: [-0.5, ticks.length - 0.5] }, y: { range: [low, high] } },
    axes: [categoryAxis(along, xs, ticks), valueAxis(unit)],
  };
  return chart({ title, xs, legend, options, paint, describe: describeSweep(along, ticks, groups, unit) }).figure;
}

/** @type {typeof barChart} */
function lineChart(title, along, ticks, groups, unit) {
  const sizes = ticks.map(Number);
  const values = groups.flatMap(({ cells }) =>
    cells.flatMap((cell) => (cell ? [cell.low, cell.high, cell.value] : [])),
  );
  const spansDecades = (/** @type {number[]} */ all) =>
    Math.min(...all) > 0 && Math.max(...all) / Math.min(...all) >= 16;
  const xs = spansDecades(sizes) ? sizes.map(Math.log2) : sizes;
  const isLogarithmic = spansDecades(values);
  /** @type {ChartSpec["paint"]} */
  const paint = (ctx, plot) =>
    groups.forEach(({ cells }, group) => {
      const corners = (/** @type {"low" | "high" | "value"} */ field) =>
        cells.flatMap((cell, at) => (cell ? [place(plot, xs[at], cell[field])] : []));
      ctx.globalAlpha = 0.2;
      fill(ctx, [...corners("low"), ...corners("high").reverse()], hue(group));
      ctx.globalAlpha = 1;
      stroke(ctx, corners("value"), hue(group), 2, DASHES[group % DASHES.length]);
      for (const [x, y] of corners("value")) marker(ctx, x, y, 4, hue(group), group);
    });
  const legend = groups.map(({ label }, group) => lineSwatch(label, group));
  const room = (xs[xs.length - 1] - xs[0]) * 0.04;
  /** @type {Partial<PlotOptions>} */
  const options = {
    scales: {
      x: { time: false, range: [xs[0] - room, xs[xs.length - 1] + room] },
      y: isLogarithmic
        ? { distr: 3, range: () => [Math.min(...values) / 1.3, Math.max(...values) * 1.3] }
        : { range: padded([0, ...values]) },
    },
    axes: [categoryAxis(along, xs, ticks), isLogarithmic ? logarithmicAxis(unit) : valueAxis(unit)],
  };
  return chart({ title, xs, legend, options, paint, describe: describeSweep(along, ticks, groups, unit) }).figure;
}

/** Labels that do not fit side by side are slanted, and thinned if need be.
 * @param {string} label @param {number[]} xs @param {string[]} ticks */
function categoryAxis(label, xs, ticks) {
  const longest = Math.min(130, 7 * Math.max(...ticks.map((tick) => tick.length)));
  const slot = (/** @type {Plot} */ plot) => (plot.width - 80) / ticks.length;
  const isSlanted = (/** @type {Plot} */ plot) => slot(plot) < longest + 6;
  const [, ruler] = canvas(1, 1);
  ruler.font = FONT;
  return axis({
    label,
    labelFont: FONT,
    labelSize: 20,
    grid: { show: false },
    splits: () => xs,
    values: (plot) =>
      ticks.map((tick, at) =>
        at % Math.ceil(16 / slot(plot)) ? "" : fitted(ruler, tick, Math.max(130, slot(plot) - 6)),
      ),
    rotate: (plot) => (isSlanted(plot) ? 45 : 0),
    size: (plot) => (isSlanted(plot) ? 22 + 0.72 * longest : 28),
  });
}

/** @param {Unit} unit */
function logarithmicAxis(unit) {
  /** @type {PlotAxis["splits"]} */
  const splits = (_plot, _axis, min, max) => {
    const decades = Array.from(
      { length: Math.ceil(Math.log10(max / min)) + 2 },
      (_, at) => 10 ** (Math.floor(Math.log10(min)) + at),
    );
    return decades
      .flatMap((decade) => (max / min > 1000 ? [decade] : [decade, 3 * decade]))
      .filter((tick) => tick >= min && tick <= max);
  };
  return {
    ...valueAxis(unit),
    splits,
    filter: (/** @type {Plot} */ _plot, /** @type {number[]} */ ticks) => ticks,
    values: (/** @type {Plot} */ _plot, /** @type {number[]} */ ticks) => ticks.map((tick) => amount(tick, unit)),
  };
}

/** @param {string} along @param {string[]} ticks @param {SweepGroup[]} groups @param {Unit} unit @returns {ChartSpec["describe"]} */
function describeSweep(along, ticks, groups, unit) {
  return (index) => {
    const values = groups.map(({ label, cells: { [index]: cell } }) => {
      const link = cell && seriesLink(cell.entry.device, cell.entry.name, amount(cell.value, unit));
      const spread =
        cell && cell.high > cell.low && h("small", {}, `${amount(cell.low, unit)} to ${amount(cell.high, unit)}`);
      return /** @type {[string, Child]} */ ([label, h("span", {}, link ?? "not measured", spread)]);
    });
    return facts([[along, h("strong", {}, ticks[index])], ...values]);
  };
}
