// A chart over time, which zooms and keeps its range and its held point in the address.

/** @type {[string, number][]} */
const RANGES = [
  ["1M", 30],
  ["3M", 91],
  ["1Y", 365],
  ["All", Infinity],
];
const NARROWEST_SECONDS = 60;

/**
 * @param {Omit<ChartSpec, "options">} spec @param {Unit} unit
 * @param {(from: number, to: number) => [number, number]} valueRange For the times in view.
 * @param {number} firstShown Where the view starts unless the address says otherwise.
 */
function timeChart(spec, unit, valueRange, firstShown = -Infinity) {
  const [first, last] = [spec.xs[0], spec.xs[spec.xs.length - 1]];
  /** @param {number} from @returns {[number, number]} */
  const since = (from) => {
    const start = Math.max(first, from);
    const room = (last - start) * 0.02 || DAY;
    return [start - room, last + room];
  };
  const [from, to] = [Number.parseFloat(param("from")), Number.parseFloat(param("to"))];
  const [earliest, latest] = since(-Infinity);
  const isZoomed = from < to && from <= last && to >= first;
  const [min, max] = isZoomed ? [Math.max(earliest, from), Math.min(latest, to)] : since(firstShown);
  const lastUntil = (/** @type {number} */ end) =>
    Math.max(
      0,
      spec.xs.findLastIndex((x) => x <= end),
    );
  const inView = (/** @type {number} */ index) => spec.xs[index] >= min && spec.xs[index] <= max;
  const held = spec.xs.indexOf(Number.parseFloat(param("point")));
  const start = [held, spec.first ?? -1].find(inView) ?? lastUntil(max);

  const rememberView = (/** @type {number} */ from, /** @type {number} */ to) =>
    remember({ from: String(Math.floor(from)), to: String(Math.ceil(to)) });
  const zoom = (/** @type {number} */ from, /** @type {number} */ to) => {
    const range = { min: Math.floor(Math.max(earliest, from)), max: Math.ceil(Math.min(latest, to)) };
    if (range.max - range.min < NARROWEST_SECONDS) return;
    made.plot.setScale("x", range);
    rememberView(range.min, range.max);
    if (made.selected() < range.min || made.selected() > range.max) made.select(lastUntil(range.max), false);
  };
  const zoomToSelection = (/** @type {Plot} */ plot) => {
    const { left, width } = plot.select;
    if (width > 4) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  // uPlot asks for the range of values before its own scale holds the new times.
  let view = since(firstShown);
  const noteView = (/** @type {Plot} */ _plot, /** @type {number} */ from, /** @type {number} */ to) => {
    view = [from, to];
    return view;
  };
  /** @type {Partial<PlotOptions>} */
  const options = {
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: {
      x: { min, max, range: noteView },
      y: { range: () => valueRange(...view) },
    },
    axes: [axis({ space: 70, size: 50, gap: 10, values: DATE_TICKS }), valueAxis(unit)],
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false }, bind: { dblclick: () => null } },
    hooks: { setSelect: [zoomToSelection] },
  };
  const onHold = (/** @type {number | null} */ x) => remember({ point: x === null ? null : String(x) });
  const made = chart({ ...spec, options, first: start, startsHeld: start === held, onHold });

  const scale = (/** @type {number} */ factor) => {
    const [min, max] = visible(made.plot);
    const centre = Math.max(min, Math.min(max, made.selected()));
    zoom(centre - (centre - min) * factor, centre + (max - centre) * factor);
  };
  made.area.addEventListener("dblclick", () => zoom(-Infinity, Infinity));
  made.area.addEventListener("keydown", (event) => {
    const factor = { "+": 0.5, "=": 0.5, "-": 2, 0: 1e9 }[event.key];
    if (factor && !event.ctrlKey && !event.metaKey) scale(factor);
    // The chart has already moved to follow its cursor.
    if (/^(Arrow(Left|Right)|Home|End)$/.test(event.key)) rememberView(...visible(made.plot));
  });
  const ranges = RANGES.map(([label, days]) => button(label, () => zoom(...since(last - days * DAY))));
  const zooms = [
    button("−", () => scale(2), { "aria-label": "Zoom out" }),
    button("+", () => scale(0.5), { "aria-label": "Zoom in" }),
  ];
  made.tools.prepend(h("div", { class: "group" }, ...ranges), h("div", { class: "group" }, ...zooms));
  return made.figure;
}

/** uPlot's table of labels: a tick's spacing, its label, then what is added when the year, month or day turns. */
const DATE_TICKS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
];
