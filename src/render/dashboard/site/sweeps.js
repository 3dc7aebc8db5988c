// Sweeps: metrics whose names differ only in `AXIS=VALUE` segments, compared at their latest values.

/** Numbers that name things, and are not sizes. */
const NAMING_AXES = ["model", "variant", "layer", "precision"];

/** @returns {Promise<() => Child[]>} */
async function sweepsView() {
  const matches = matcher(param("q"));
  const sweeps = findSweeps(await loadChosen()).filter((sweep) => matches(`${sweep.title} ${sweep.device}`));
  const title = h("h1", {}, "Sweeps");
  if (sweeps.length === 0) return () => [title, nothing("No sweep here. A case with models or a matrix makes one.")];
  const [sweep, list] = chooseOne("Sweep", "sweep", sweeps);
  const canPropose = sweep.members.some(({ entry }) => entry.proposal);
  const proposed = canPropose && param("source") !== "history";
  const source =
    canPropose &&
    chooser(
      "Values",
      "source",
      [
        ["", "Pull request"],
        ["history", "Latest run"],
      ],
      param("source"),
    );

  const axes = sweepAxes(sweep);
  const isSize = (/** @type {string} */ name) =>
    !NAMING_AXES.includes(name) && axes.get(name)?.every((value) => Number(value) > 0);
  const varying = [...axes].filter(([, values]) => values.length > 1).map(([name]) => name);
  const [sizes, kinds] = [varying.filter(isSize), varying.filter((name) => !isSize(name))];
  // Models go along the bars' axis, and variants side by side.
  const rank = (/** @type {string} */ name) => ({ model: -1, variant: 1 })[name] ?? 0;
  kinds.sort((a, b) => rank(a) - rank(b));
  const size = sizes.find((name) => name === param("along")) ?? sizes[0];
  const along =
    sizes.length > 1 &&
    chooser(
      "Size axis",
      "along",
      sizes.map((name) => [name, name]),
      size,
    );
  return () => [
    title,
    h("div", { class: "choices" }, list, source, along),
    kinds.length > 0 && sweepCard(sweep, kinds[0], kinds.slice(1).at(-1), proposed, barChart),
    sizes.length > 0 &&
      sweepCard(sweep, size, kinds.at(-1) ?? sizes.find((name) => name !== size), proposed, lineChart),
  ];
}

/** The one that the address names, or else the first, and a list to choose another from.
 * @template {{title: string, device: string}} T
 * @param {string} label @param {string} key @param {T[]} all @returns {[T, HTMLElement]} */
function chooseOne(label, key, all) {
  const name = (/** @type {T} */ { title, device }) => `${title} on ${device}`;
  const chosen = all.find((one) => name(one) === param(key)) ?? all[0];
  return [
    chosen,
    chooser(
      label,
      key,
      all.map((one) => [name(one), name(one)]),
      name(chosen),
    ),
  ];
}

/** @param {Entry[]} entries */
function findSweeps(entries) {
  /** @type {Map<string, Sweep>} */
  const sweeps = new Map();
  for (const entry of entries) {
    const at = new Map();
    const title = entry.name.replace(/\/([^/=]+)=([^/]*)/g, (_, name, value) => {
      at.set(name, value);
      return `/${name}=*`;
    });
    const key = JSON.stringify([entry.device, title, entry.unit]);
    const sweep = sweeps.get(key) ?? { title, device: entry.device, members: [] };
    sweep.members.push({ entry, at });
    sweeps.set(key, sweep);
  }
  // Gated times first: they are what a sweep is usually for.
  const interest = (/** @type {Sweep} */ { members: [{ entry, at }] }) =>
    100 * Number(entry.status !== "tracked") + 10 * Number(entry.unit === "s") + at.size;
  return [...sweeps.values()].filter((sweep) => sweep.members.length > 1).sort((a, b) => interest(b) - interest(a));
}

/** Each axis's values, in order. @param {Sweep} sweep */
function sweepAxes({ members }) {
  const inOrder = (/** @type {string} */ a, /** @type {string} */ b) => Number(a) - Number(b) || naturally(a, b);
  const values = (/** @type {string} */ name) =>
    [...new Set(members.map(({ at }) => at.get(name) ?? ""))].sort(inOrder);
  return new Map([...members[0].at.keys()].map((name) => [name, values(name)]));
}

/** A chart along one axis, comparing another, with the rest held at chosen values.
 * @param {Sweep} sweep @param {string} along @param {string | undefined} across @param {boolean} proposed
 * @param {typeof barChart} draw */
function sweepCard(sweep, along, across, proposed, draw) {
  const axes = sweepAxes(sweep);
  const held = [...axes]
    .filter(([name]) => name !== along && name !== across)
    .map(([name, values]) => {
      const value = values.find((value) => value === param(`at.${name}`)) ?? values[values.length - 1];
      return {
        name,
        value,
        list:
          values.length > 1 &&
          chooser(
            name,
            `at.${name}`,
            values.map((value) => [value, value]),
            value,
          ),
      };
    });
  const members = sweep.members.filter(({ at }) => held.every(({ name, value }) => at.get(name) === value));
  const ticks = axes.get(along) ?? [];
  const groups = (axes.get(across ?? "") ?? [""]).map((value) => {
    const own = new Map(
      members.filter(({ at }) => !across || at.get(across) === value).map(({ at, entry }) => [at.get(along), entry]),
    );
    return {
      label: across ? `${across} ${value}` : "Value",
      cells: ticks.map((tick) => sweepCell(own.get(tick), proposed)),
    };
  });
  const { unit, better } = sweep.members[0].entry;
  const title = [`${sweep.title} on ${sweep.device}`, ...held.map(({ name, value }) => `${name} ${value}`)].join(", ");
  const spread = proposed ? "each value's interval" : "the range of the recent runs";
  const hasValues = groups.some((group) => group.cells.some(Boolean));
  return card(
    across ? `By ${along} and ${across}` : `By ${along}`,
    `${better === "lower" ? "Lower" : "Higher"} is better. The spread is ${spread}.`,
    h("div", { class: "choices" }, ...held.map(({ list }) => list)),
    hasValues ? draw(title, along, ticks, groups, unit) : nothing("Nothing was measured at these values."),
  );
}

/** @param {Entry | undefined} entry @param {boolean} proposed @returns {SweepGroup["cells"][number]} */
function sweepCell(entry, proposed) {
  const value = proposed ? entry?.proposal?.value : entry?.latest;
  if (!entry || typeof value !== "number") return null;
  const interval = entry.proposal?.interval;
  const [low, high] = (proposed ? interval && [interval.low, interval.high] : entry.spread) ?? [value, value];
  return { entry, value, low, high };
}
