// Where the time goes: a rollup by op, an engine by phase, a phase by part.

/** More than this cannot be told apart in a stack, so the smallest are merged. */
const MOST_LAYERS = 8;

/** @typedef {{label: string, entry: Entry | null, values: (number | null)[]}} Layer */

/** @returns {Promise<() => Child[]>} */
async function breakdownsView() {
  const matches = matcher(param("q"));
  const all = findBreakdowns(await loadChosen()).filter(({ title, device }) => matches(`${title} ${device}`));
  const heading = h("h1", {}, "Breakdowns");
  if (all.length === 0)
    return () => [heading, nothing("No breakdown here. A rollup, or a metric with parts, makes one.")];
  const [breakdown, list] = chooseOne("Breakdown", "whole", all);
  const { times, layers } = await loadLayers(breakdown);
  const [title, { unit }] = [`${breakdown.title} on ${breakdown.device}`, breakdown.parts[0]];
  if (times.length === 0)
    return () => [heading, h("div", { class: "choices" }, list), nothing("Every run of it is excluded.")];
  const partial = breakdown.whole?.partial ? " The total is partial: some of the step's calls are not measured." : "";
  return () => [
    heading,
    h("div", { class: "choices" }, list),
    card("Share", `In the run of ${date(times[times.length - 1])}.${partial}`, shareChart(title, layers, unit)),
    card("Over time", "", stackChart(title, times, merged(layers), unit)),
  ];
}

/** @param {Entry[]} entries */
function findBreakdowns(entries) {
  const adding = entries.filter((entry) => ["s", "B", "count"].includes(entry.unit) && entry.latest !== null);
  const id = (/** @type {string} */ device, /** @type {string | null} */ name) => JSON.stringify([device, name]);
  const children = grouped(adding, (entry) => id(entry.device, entry.parent));
  /** @type {Breakdown[]} */
  const ofWholes = adding.flatMap((whole) => {
    const all = (children.get(id(whole.device, whole.name)) ?? []).filter((part) => part.unit === whole.unit);
    // A whole's labels and its parts are two ways to cut the same time.
    const isSlice = (/** @type {Entry} */ part) => part.name.slice(whole.name.length).includes("=");
    return [...grouped(all, isSlice)].map(([sliced, parts]) => ({
      title: whole.name + (sliced ? ", by label" : ""),
      device: whole.device,
      whole,
      parts,
    }));
  });
  // Phases are a case's outermost times, known as such by their parts or their rates.
  const stem = (/** @type {Entry} */ entry) => entry.name.slice(0, Math.max(0, entry.name.lastIndexOf("/")));
  const rated = new Set(
    entries.filter((entry) => entry.name.endsWith("/rate")).map((entry) => id(entry.device, stem(entry))),
  );
  const isPhase = (/** @type {Entry} */ { device, name }) =>
    children.has(id(device, name)) || rated.has(id(device, name));
  const outermost = adding.filter((entry) => entry.parent === null && entry.unit === "s" && entry.status !== "tracked");
  const ofPhases = [...grouped(outermost, (entry) => id(entry.device, stem(entry))).values()]
    .filter((parts) => parts.length > 1 && parts.some(isPhase))
    .map((parts) => ({ title: `${stem(parts[0])}, by phase`, device: parts[0].device, whole: null, parts }));
  return [...ofPhases, ...ofWholes.sort((a, b) => Number(b.whole?.unit === "s") - Number(a.whole?.unit === "s"))];
}

/** @template T, Key @param {T[]} items @param {(item: T) => Key} key */
function grouped(items, key) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) groups.get(key(item))?.push(item) ?? groups.set(key(item), [item]);
  return groups;
}

/** Each part's value in each run that counts, largest first, then what the parts leave of the whole.
 * @param {Breakdown} breakdown */
async function loadLayers({ whole, parts }) {
  const byTime = async (/** @type {Entry} */ entry) =>
    new Map(
      (await loadSeries(entry)).points
        .filter((point) => point.excluded === null)
        .map((point) => [point.time, point.value]),
    );
  const [total, columns] = await Promise.all([whole && byTime(whole), Promise.all(parts.map(byTime))]);
  const times = [...new Set(columns.flatMap((column) => [...column.keys()]))].sort((a, b) => a - b);
  const label = (/** @type {string} */ name) =>
    whole && name.startsWith(`${whole.name}/`)
      ? name.slice(whole.name.length + 1)
      : name.slice(name.lastIndexOf("/") + 1);
  /** @type {Layer[]} */
  const layers = parts.map((entry, at) => ({
    label: label(entry.name),
    entry,
    values: times.map((time) => columns[at].get(time) ?? null),
  }));
  layers.sort((a, b) => (b.values.at(-1) ?? 0) - (a.values.at(-1) ?? 0));
  const rest = times.map((time, at) => Math.max(0, (total?.get(time) ?? 0) - layersSum(layers, at)));
  if (rest.some((value, at) => value > 0.005 * layersSum(layers, at)))
    layers.push({ label: "outside its parts", entry: null, values: rest });
  return { times, layers };
}

/** @param {Layer[]} layers @param {number} at */
function layersSum(layers, at) {
  return layers.reduce((sum, { values }) => sum + (values.at(at) ?? 0), 0);
}

/** @param {Layer[]} layers @returns {Layer[]} */
function merged(layers) {
  if (layers.length <= MOST_LAYERS) return layers;
  const small = layers.slice(MOST_LAYERS - 1);
  const values = small[0].values.map((_, at) => layersSum(small, at));
  return [...layers.slice(0, MOST_LAYERS - 1), { label: `${small.length} others`, entry: null, values }];
}
