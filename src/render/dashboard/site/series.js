// The page of one metric on one device, or on all.

/** @param {Overview} overview @returns {Promise<() => Child[]>} */
async function seriesView(overview) {
  const catalogue = await loadCatalogue();
  const namesakes = catalogue.filter((entry) => entry.name === param("metric"));
  const entry = namesakes.find((entry) => entry.device === (param("device") || namesakes[0].device));
  const elsewhere = namesakes.filter((other) => other !== entry);
  const title = h("h1", {}, breakable(param("metric")));
  if (entry && !param("device") && elsewhere.length > 0) {
    // One axis cannot show two units.
    const alike = namesakes.filter((other) => other.unit === entry.unit);
    const series = await Promise.all(alike.map(async (other) => (await loadSeries(other)).points));
    return () => [
      title,
      h("p", { class: "subtitle" }, `on all devices · ${entry.better} is better`),
      h("section", { class: "card" }, devicesChart(alike, series)),
      card("Devices", "", namesakesTable(namesakes)),
    ];
  }
  if (!entry) {
    const absent = nothing(`This metric has no history on ${param("device") || "any device"}.`);
    return () => [title, absent, elsewhere.length > 0 && card("On other devices", "", namesakesTable(elsewhere))];
  }
  const { points, plain, changes } = await loadSeries(entry);
  const parts = catalogue.filter((part) => part.device === entry.device && part.parent === entry.name);
  const showsPlain = plain.length > 0 && param("values") === "plain";
  return () => [
    title,
    h(
      "p",
      { class: "subtitle" },
      badge(entry.status),
      ` on ${entry.device} · ${entry.better} is better`,
      entry.parent !== null && h("span", {}, " · part of ", seriesLink(entry.device, entry.parent)),
    ),
    seriesTiles(entry, changes),
    h(
      "section",
      { class: "card" },
      plain.length > 0 && anchorNote(showsPlain),
      seriesChart(entry, withProposal(showsPlain ? plain : points, entry.proposal), changes, overview),
      h(
        "p",
        { class: "note wide" },
        "Drag to zoom, double-click to see all, click to hold a point. Keys: ← → + − 0 Esc.",
      ),
    ),
    changes.length > 0 && card("Steps and drifts", "", changesTable(entry, changes, points, overview)),
    parts.length > 0 && card("Parts", "", metricsTable(parts)),
    elsewhere.length > 0 && card("On other devices", "", namesakesTable(elsewhere)),
  ];
}

/** @param {boolean} showsPlain */
function anchorNote(showsPlain) {
  const [shown, values, other] = showsPlain
    ? ["Values as each night's machine measured them. ", null, "Show ratios to the anchor"]
    : ["Ratios to the anchor, scaled to a typical night's machine. ", "plain", "Show values as measured"];
  return h("p", { class: "note" }, shown, h("a", { href: amended({ values }) }, other));
}

/** @param {Entry[]} entries */
function namesakesTable(entries) {
  return metricsTable(entries, 10, "Device", ({ device, name }) => seriesLink(device, name, device));
}

/** @param {Point[]} points @param {Proposal | null} proposal @returns {Point[]} */
function withProposal(points, proposal) {
  if (!proposal) return points;
  const { time, value, baseline, limit, commit } = proposal;
  const own = { time, value, baseline, limit, commit, red: false, excluded: null, setup: [], proposal };
  return [...points, own].sort((a, b) => a.time - b.time);
}

/** @param {string} label @param {Child} value @param {Child} detail */
function tile(label, value, detail) {
  return h("div", { class: "tile" }, h("span", {}, label), h("strong", {}, value), h("span", {}, detail));
}

/** @param {Entry} entry @param {Change[]} changes */
function seriesTiles({ latest, spread, unit, threshold_pct, status, proposal }, changes) {
  const slowdown = changes.findLast((change) => change.pct > 0);
  const noSlowdown = changes.length > 0 ? "it has only improved" : "no step or drift found";
  const unjudged = STATUSES[status === "tracked" || status === "retired" ? status : "new"].meaning;
  return h(
    "div",
    { class: "tiles" },
    proposal && tile("Pull request", amount(proposal.value, unit), proposalCell(proposal)),
    proposal?.flame_graph &&
      tile("Why", h("a", { href: proposal.flame_graph }, "Flame graph"), proposal.explanation?.replaceAll("`", "")),
    tile(
      "Latest run",
      amount(latest, unit),
      spread && `lately ${amount(spread[0], unit)} to ${amount(spread[1], unit)}`,
    ),
    tile(
      "Last got worse",
      slowdown ? date(slowdown.to) : "Never",
      slowdown ? `a ${slowdown.kind} of ${percent(slowdown.pct)}${excuse(slowdown)}` : noSlowdown,
    ),
    tile("Threshold", percent(threshold_pct), threshold_pct === null ? unjudged : "a smaller slowdown would pass"),
  );
}

/** @param {Entry} entry @param {Change[]} changes @param {Point[]} points @param {Overview} overview */
function changesTable({ unit }, changes, points, overview) {
  // Imported history may have no commits.
  const commits = changes.some((change) => change.commits.some(Boolean)) ? ["~Commits"] : [];
  return table(["When", "Change", "~>Before", "~>After", "How sure", ...commits], [...changes].reverse(), (change) => {
    const around = Math.max(20 * DAY, change.to - change.from);
    const zoomed = amended({
      from: String(change.from - around),
      to: String(change.to + around),
      point: String(change.to),
    });
    const [before, after] = change.commits;
    const link = h("a", { href: zoomed }, date(change.to));
    link.onclick = () => document.querySelector("figure")?.scrollIntoView({ block: "nearest" });
    return [
      h("span", { class: "nowrap" }, link, change.kind === "drift" && h("small", {}, `since ${date(change.from)}`)),
      changeCell(change),
      amount(change.before, unit),
      amount(change.after, unit),
      evidence(change, changes, points),
      ...commits.map(() => h("span", {}, commitLink(before, overview), " → ", commitLink(after, overview))),
    ];
  });
}

/** How many of the runs until the next change stayed nearer the new level than the old.
 * @param {Change} change @param {Change[]} changes @param {Point[]} points */
function evidence(change, changes, points) {
  const end = changes.find((other) => other.to > change.to && other.from >= change.to)?.from ?? Infinity;
  const later = points.filter(({ time, excluded }) => time >= change.to && time <= end && excluded === null);
  const held = later.filter(({ value }) => Math.abs(value - change.after) < Math.abs(value - change.before));
  const company = change.together > 1 ? `; ${counted(change.together - 1, "other metric")} moved too` : "";
  const culprit = change.culprit ? `; ${change.culprit.replaceAll("`", "")}` : "";
  return `held in ${held.length} of ${counted(later.length, "run")}${company}${culprit}`;
}
