// Sweeps: metrics whose names differ only in `AXIS=VALUE` segments, compared at their latest values.

/** Numbers that name things, and are not sizes. */
const NAMING_AXES = ["model", "variant", "layer", "precision"];

/** @returns {Promise<() => Child[]>} */
async function sweepsView() {
  const isSearchedFor = searchedFor();
  const sweeps = findSweeps(await loadChosen()).filter((sweep) => sweep.members.some(isSearchedFor));
  const title = h("h1", {}, "Sweeps");
  const none = param("q") ? "No sweep matches the search." : "No sweep here. A case with models or a matrix makes one.";
  if (sweeps.length === 0) return () => [title, nothing(none)];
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

/** @returns {(member: Sweep["members"][number]) => boolean} */
function searchedFor() {
  const matches = matcher(param("q"));
  return ({ entry }) => matches(`${entry.name} ${entry.device}`);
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

/** The members that a chart shows, which agree on every held axis. Not every combination is measured, so this is the
 * measured one that is nearest to the address, then to the search, then has the most to compare.
 * @param {Sweep["members"]} measured @param {string[]} held */
function heldMembers(measured, held) {
  const combinations = [...grouped(measured, ({ at }) => JSON.stringify(held.map((name) => at.get(name)))).values()];
  const [asked, last] = [(/** @type {string} */ name) => param(`at.${name}`), param("last")];
  const isSearchedFor = searchedFor();
  const merits = (/** @type {Sweep["members"]} */ members) => [
    Number(held.includes(last) && members[0].at.get(last) === asked(last)),
    held.filter((name) => members[0].at.get(name) === asked(name)).length,
    Number(members.some(isSearchedFor)),
    members.length,
    members.reduce((sum, { entry }) => sum + (entry.latest ?? entry.proposal?.value ?? 0), 0),
  ];
  const ranked = combinations.map((members) => ({ members, merits: merits(members) }));
  ranked.sort((a, b) => b.merits.map((merit, at) => merit - a.merits[at]).find(Boolean) ?? 0);
  return ranked[0]?.members ?? [];
}

/** A chart along one axis, comparing another, with the rest held at chosen values.
 * @param {Sweep} sweep @param {string} along @param {string | undefined} across @param {boolean} proposed
 * @param {typeof barChart} draw */
function sweepCard(sweep, along, across, proposed, draw) {
  const axes = sweepAxes(sweep);
  const measured = sweep.members.filter(({ entry }) => sweepCell(entry, proposed));
  const names = [...axes.keys()].filter((name) => name !== along && name !== across);
  const members = heldMembers(measured, names);
  const held = names.map((name) => {
    const [values, value] = [axes.get(name) ?? [], members[0]?.at.get(name) ?? ""];
    const neighbours = measured.filter(({ at }) =>
      names.every((other) => other === name || at.get(other) === members[0].at.get(other)),
    );
    const label = (/** @type {string} */ value) =>
      neighbours.some(({ at }) => at.get(name) === value) ? `${value} ✓` : value;
    const options = values.map((value) => /** @type {[string, string]} */ ([value, label(value)]));
    return { name, value, list: values.length > 1 && chooser(name, `at.${name}`, options, value, { last: name }) };
  });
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
  const ticked = held.some(({ list }) => list) ? " ✓ marks what was measured with the other choices as they are." : "";
  return card(
    across ? `By ${along} and ${across}` : `By ${along}`,
    `${better === "lower" ? "Lower" : "Higher"} is better. The spread is ${spread}.${ticked}`,
    h("div", { class: "choices" }, ...held.map(({ list }) => list)),
    members.length > 0 ? draw(title, along, ticks, groups, unit) : nothing("Nothing of this sweep was measured here."),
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
