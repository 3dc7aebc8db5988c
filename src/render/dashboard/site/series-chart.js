// One metric's points, inside the band that the gate would have applied on each day.

/** @param {Entry} entry @param {Point[]} points @param {Change[]} changes @param {Overview} overview */
function seriesChart(entry, points, changes, overview) {
  const valueRange = (/** @type {number} */ from, /** @type {number} */ to) => {
    const inView = points.filter(({ time }) => time >= from && time <= to);
    // A run is usually excluded for being wild, so it may not set the scale. Nor may an early, wide limit.
    const values = inView.filter((point) => point.excluded === null).map((point) => point.value);
    const [low, high] = padded(values.length > 0 ? values : inView.map((point) => point.value));
    const limits = inView.slice(-Math.ceil(inView.length / 2)).flatMap(({ limit }) => limit ?? []);
    const interval = inView.flatMap(({ proposal }) =>
      proposal?.interval ? [proposal.interval.low, proposal.interval.high] : [],
    );
    const reach = Math.max(high - low, Math.abs(high) / 2);
    return padded([low, high, ...interval, ...limits.filter((limit) => limit > low - reach && limit < high + reach)]);
  };
  /** @type {Omit<ChartSpec, "options">} */
  const spec = {
    title: `${entry.name} on ${entry.device}`,
    xs: points.map((point) => point.time),
    first: points.findIndex((point) => point.proposal),
    legend: seriesLegend(points, changes),
    describe: (index) => describePoint(points[index], entry, overview),
    paint: (ctx, plot) => {
      const [from, to] = visible(plot);
      const inView = points.filter(
        (point, at) => (points[at + 1] ?? point).time >= from && (points[at - 1] ?? point).time <= to,
      );
      const recorded = inView.filter((point) => !point.proposal);
      clipToPlot(ctx, plot);
      paintBand(ctx, plot, inView);
      paintPoints(ctx, plot, recorded);
      paintChanges(
        ctx,
        plot,
        changes.filter((change) => change.to >= from && change.from <= to),
      );
      for (const { time, proposal } of inView) if (proposal) paintProposal(ctx, plot, time, proposal);
    },
  };
  return timeChart(
    spec,
    entry.unit,
    valueRange,
    Math.min(points.at(-120)?.time ?? -Infinity, entry.proposal?.time ?? Infinity),
  );
}

/** @param {CanvasRenderingContext2D} ctx @param {Plot} plot @param {Point[]} points */
function paintBand(ctx, plot, points) {
  const x = (/** @type {number} */ at) => plot.valToPos(points[at].time, "x");
  // Each run's band reaches halfway to its neighbours.
  const edge = (/** @type {number} */ at) => {
    if (at === 0) return x(0) - 8;
    return at === points.length ? x(at - 1) + 8 : (x(at - 1) + x(at)) / 2;
  };
  /** @param {"baseline" | "limit"} field */
  const steps = (field) =>
    points.flatMap(({ [field]: value }, at) =>
      [at, at + 1].map((side) =>
        value === null ? null : /** @type {[number, number]} */ ([edge(side), plot.valToPos(value, "y")]),
      ),
    );
  const [baseline, limit] = [steps("baseline"), steps("limit")];
  const edgeOfBand = (/** @type {typeof limit} */ line) =>
    line.flatMap((corner, at) => (baseline[at] ? [corner ?? baseline[at]] : []));
  fill(ctx, [...edgeOfBand(baseline), ...edgeOfBand(limit).reverse()], colour("band"));
  stroke(ctx, limit, colour("limit"), 1, [4, 3]);
  stroke(ctx, baseline, colour("baseline"), 1.5);
}

/** @param {CanvasRenderingContext2D} ctx @param {Plot} plot @param {Point[]} points */
function paintPoints(ctx, plot, points) {
  const [width, height] = extent(plot);
  const [accent, bad, muted] = [colour("accent"), colour("bad"), colour("muted")];
  const radius = Math.max(1, Math.min(3, width / points.length / 3));
  const counting = points.filter((point) => point.excluded === null);
  ctx.globalAlpha = 0.4;
  stroke(
    ctx,
    counting.map((point) => place(plot, point.time, point.value)),
    accent,
    1,
  );
  ctx.globalAlpha = 1;
  for (const point of points) {
    const [x, y] = place(plot, point.time, point.value);
    const [low, high] = point.ratio?.interval.map((end) => plot.valToPos(end, "y")) ?? [];
    if (radius > 2 && low !== high) whisker(ctx, x, low, high, muted);
    if (point.excluded !== null) ring(ctx, x, Math.max(4, Math.min(height - 4, y)), 4, muted);
    else if (point.red) cross(ctx, x, y, bad);
    else marker(ctx, x, y, radius, accent);
  }
}

/** @param {CanvasRenderingContext2D} ctx @param {Plot} plot @param {Change[]} changes */
function paintChanges(ctx, plot, changes) {
  const [width, height] = extent(plot);
  /** @type {number[]} */
  const labelled = [];
  for (const change of [...changes].sort((a, b) => Math.abs(b.pct) - Math.abs(a.pct))) {
    const style = colour(change.pct > 0 ? "bad" : "accent");
    const [start, end] = [place(plot, change.from, change.before), place(plot, change.to, change.after)];
    const x = (start[0] + end[0]) / 2;
    if (change.kind === "step")
      stroke(
        ctx,
        [
          [x, -2],
          [x, height],
        ],
        style,
        1,
        [2, 3],
      );
    else
      stroke(
        ctx,
        [
          [start[0], 2],
          [start[0], -2],
          [end[0], -2],
          [end[0], 2],
        ],
        style,
        1.5,
      );
    const centre = Math.max(52, Math.min(width - 52, x));
    if (labelled.some((other) => Math.abs(other - centre) < 110)) continue;
    labelled.push(centre);
    const text = `${arrow(change.after > change.before)} ${worsening(change.pct)}`;
    caption(ctx, text, centre, -12, style, "center");
  }
}

/** @param {CanvasRenderingContext2D} ctx @param {Plot} plot @param {number} time @param {Proposal} proposal */
function paintProposal(ctx, plot, time, { value, interval }) {
  const [[x, y], style] = [place(plot, time, value), colour("proposal")];
  if (interval) whisker(ctx, x, plot.valToPos(interval.low, "y"), plot.valToPos(interval.high, "y"), style);
  marker(ctx, x, y, 4.5, style, DIAMOND);
  caption(ctx, "pull request", x - 12, y, style, "right");
}

/** Only what the chart has. @param {Point[]} points @param {Change[]} changes @returns {Swatch[]} */
function seriesLegend(points, changes) {
  /** @type {[boolean, string, Swatch["paint"]][]} */
  const keys = [
    [points.some((point) => !point.proposal), "Run", (ctx) => marker(ctx, 12, 7, 3, colour("accent"))],
    [
      points.some((point) => point.baseline !== null),
      "Baseline",
      (ctx) =>
        stroke(
          ctx,
          [
            [0, 7],
            [24, 7],
          ],
          colour("baseline"),
        ),
    ],
    [
      points.some((point) => point.limit !== null),
      "Threshold",
      (ctx) => {
        fill(ctx, box(0, 2, 24, 13), colour("band"));
        stroke(
          ctx,
          [
            [0, 2],
            [24, 2],
          ],
          colour("limit"),
          1,
          [4, 3],
        );
      },
    ],
    [points.some((point) => point.red), "Over limit", (ctx) => cross(ctx, 12, 7, colour("bad"))],
    [points.some((point) => point.excluded !== null), "Excluded", (ctx) => ring(ctx, 12, 7, 4, colour("muted"))],
    [
      changes.some(({ kind }) => kind === "step"),
      "Step",
      (ctx) =>
        stroke(
          ctx,
          [
            [12, 0],
            [12, 14],
          ],
          colour("text"),
          1,
          [2, 3],
        ),
    ],
    [
      changes.some(({ kind }) => kind === "drift"),
      "Drift",
      (ctx) =>
        stroke(
          ctx,
          [
            [2, 10],
            [2, 5],
            [22, 5],
            [22, 10],
          ],
          colour("text"),
        ),
    ],
    [
      points.some((point) => point.proposal),
      "Pull request",
      (ctx) => marker(ctx, 12, 7, 4.5, colour("proposal"), DIAMOND),
    ],
  ];
  return keys.filter(([isShown]) => isShown).map(([, label, paint]) => ({ label, paint }));
}

/** @param {Point} point @param {Entry} entry @param {Overview} overview */
function describePoint(point, { unit }, overview) {
  const { proposal, ratio } = point;
  const interval = proposal?.interval;
  return facts([
    [proposal ? "Pull request" : "Run", dateAndTime(point.time)],
    ["Value", h("strong", {}, amount(point.value, unit))],
    ["95% interval", ratio?.interval.map((end) => amount(end, unit)).join(" to ")],
    ["Ratio", ratio && h("span", {}, `${ratio.ratio.toFixed(3)} × `, commitLink(ratio.anchor, overview))],
    ["Baseline", amount(point.baseline, unit)],
    ["Limit", amount(point.limit, unit)],
    ["Commit", commitLink(point.commit, overview)],
    [interval?.meaning ?? "", interval && `${amount(interval.low, unit)} to ${amount(interval.high, unit)}`],
    ...point.setup,
    ["Verdict", proposal ? verdictBadge(proposal) : point.red && point.excluded === null && badge("red")],
    ["Excluded", point.excluded],
  ]);
}
