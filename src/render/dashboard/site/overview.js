// The first view, drawn from one small file.

// Worst first, as each device's lists are sorted before they are cut.
const STANDINGS = ["open", "acknowledged", "recovered", "machine", "ungated", "old", "improved"];
const VERDICTS = ["regressed", "accepted", "inconclusive", "missing", "improved", "unchanged", "new"];

/** @param {Overview} overview @returns {Promise<() => Child[]>} */
async function overviewView(overview) {
  const devices = overview.devices.filter((device) => !param("device") || device.name === param("device"));
  const changes = gathered(devices, (device) => device.changes, changeOrder);
  const noisy = gathered(
    devices,
    (device) => device.noisy,
    (a, b) => b.detail - a.detail,
  );
  const stale = devices.filter((device) => device.stale);
  const sum = (/** @type {"runs" | "metrics" | "worse"} */ key) =>
    devices.reduce((total, device) => total + device[key], 0);
  return () => [
    h("h1", {}, "Overview"),
    h(
      "div",
      { class: "tiles" },
      tile("Open slowdowns", sum("worse").toLocaleString("en"), `in the last ${overview.recent_nightlies} nightlies`),
      tile("Too noisy to gate", noisy.total.toLocaleString("en"), `of ${counted(sum("metrics"), "metric")}`),
      tile(
        "Stale devices",
        String(stale.length),
        `of ${counted(devices.length, "device")}, ${counted(sum("runs"), "run")}`,
      ),
    ),
    proposalsCard(devices),
    changesCard(changes, overview),
    gridCard(devices),
    h("div", { class: "columns" }, devicesCard(devices, overview), noisyCard(noisy, overview)),
  ];
}

/** One list from each device's, worst first. It ends where any device's was cut, since that device's next row may
 * be worse than the others' that follow.
 * @template T @param {Device[]} devices @param {(device: Device) => Capped<T>} list
 * @param {(a: T, b: T) => number} [order] The one that each list is in.
 * @returns {Capped<{device: string, item: T}>} */
function gathered(devices, list, order) {
  const all = devices.flatMap((device) => list(device).shown.map((item) => ({ device: device.name, item })));
  const total = devices.reduce((total, device) => total + list(device).total, 0);
  if (!order) return { shown: all, total };
  const cuts = devices.map(list).flatMap(({ shown, total }) => (total > shown.length ? shown.slice(-1) : []));
  const shown = all.filter(({ item }) => cuts.every((cut) => order(item, cut) <= 0));
  return { shown: shown.sort((a, b) => order(a.item, b.item)), total };
}

/** @param {Headline<Change>} a @param {Headline<Change>} b */
function changeOrder({ detail: a }, { detail: b }) {
  return STANDINGS.indexOf(a.standing) - STANDINGS.indexOf(b.standing) || Math.abs(b.pct) - Math.abs(a.pct);
}

/** Points to the full list when the overview's was cut short. @param {Capped<unknown>} list */
function remainder({ shown, total }) {
  const link = h("a", { href: address({ view: "metrics", device: param("device") }) }, "Metrics");
  return (
    total > shown.length &&
    h("p", { class: "note" }, `${(total - shown.length).toLocaleString("en")} milder ones are under `, link, ".")
  );
}

/** @param {string} a @param {string} b */
function verdictOrder(a, b) {
  return VERDICTS.indexOf(a) - VERDICTS.indexOf(b);
}

/** @param {Device[]} devices */
function proposalsCard(devices) {
  const verdicts = devices.flatMap((device) => device.verdicts).sort(([a], [b]) => verdictOrder(a, b));
  const proposals = gathered(
    devices,
    (device) => device.proposals,
    ([, a], [, b]) => verdictOrder(a.verdict, b.verdict) || Math.abs(b.pct ?? 0) - Math.abs(a.pct ?? 0),
  );
  const broken = gathered(devices, (device) => device.broken);
  if (proposals.total + broken.total === 0) return null;
  const rows = proposals.shown.filter(({ item }) => item[1].verdict !== "unchanged");
  const counts = [...grouped(verdicts, ([verdict]) => verdict)].map(([verdict, own]) => {
    const count = own.reduce((sum, [, count]) => sum + count, 0).toLocaleString("en");
    const href = address({ view: "metrics", device: param("device"), verdict });
    return h("a", { href }, verdictBadge({ verdict }, `${count} ${verdict}`));
  });
  return card(
    "Pull request",
    `${counted(proposals.total, "gated metric")}. Choose a verdict to list all that have it.`,
    h("div", { class: "choices" }, ...counts),
    broken.total > 0 &&
      table(["Broken case", "Reason"], broken.shown, ({ device, item: [name, reason] }) => [
        h("span", {}, breakable(name), h("small", {}, device)),
        reason,
      ]),
    rows.length > 0 &&
      table(
        ["Metric", "Verdict", ">Change"],
        rows,
        ({ device, item: [name, proposal] }) => [
          metricCell(device, name),
          verdictBadge(proposal),
          proposal.pct === null ? "–" : worsening(proposal.pct),
        ],
        5,
      ),
    remainder(proposals),
  );
}

/** @param {Capped<{device: string, item: Headline<Change>}>} changes @param {Overview} overview */
function changesCard(changes, overview) {
  const rows = changes.shown;
  const headings = ["Metric", "Change", "~When", "~>Before → after", "~Recent runs"];
  const list = table(
    headings,
    rows,
    ({ device, item: { name, unit, recent, detail: change } }) => [
      metricCell(device, name),
      changeCell(change),
      h(
        "span",
        { class: "nowrap" },
        date(change.to),
        change.kind === "drift"
          ? h("small", {}, `since ${date(change.from)}`)
          : change.commits[1] !== null && h("small", {}, commitLink(change.commits[1], overview)),
      ),
      `${amount(change.before, unit)} → ${amount(change.after, unit)}`,
      sparkline(recent),
    ],
    8,
  );
  return card(
    "Recent steps and drifts",
    `Worst first, from each device's last ${overview.recent_nightlies} nightlies.`,
    rows.length > 0 ? list : nothing("Nothing has stepped or drifted."),
    remainder(changes),
  );
}

/** @param {Device[]} devices */
function gridCard(devices) {
  const columns = devices.map((device) => new Map(device.cases.shown));
  const names = [...new Set(columns.flatMap((column) => [...column.keys()]))];
  const worst = new Map(
    names.map((name) => [name, Math.min(...columns.map((column) => severity(column.get(name) ?? "tracked")))]),
  );
  names.sort((a, b) => (worst.get(a) ?? 0) - (worst.get(b) ?? 0) || naturally(a, b));
  const cell = (/** @type {string} */ name, /** @type {Device} */ device, /** @type {Status | undefined} */ status) => {
    if (!status) return null;
    const href = address({ view: "metrics", device: device.name, case: name });
    const label = `${name} on ${device.name}: ${STATUSES[status].label}`;
    return h("a", { class: `cell ${status}`, href, title: label, "aria-label": label }, STATUSES[status].mark);
  };
  const grid = table(
    ["Case", ...devices.map((device) => ` ${device.name}${device.stale ? "\n(stale)" : ""}`)],
    names,
    (name) => [breakable(name), ...devices.map((device, at) => cell(name, device, columns[at].get(name)))],
    12,
  );
  grid.className = "grid";
  const key = /** @type {Status[]} */ (Object.keys(STATUSES))
    .slice(0, -1)
    .map((status) => h("li", { title: STATUSES[status].meaning }, badge(status)));
  return card(
    "Cases by device",
    "Each cell shows the worst of the case's metrics.",
    h("ul", { class: "legend" }, ...key),
    grid,
    remainder(gathered(devices, (device) => device.cases)),
  );
}

/** @param {Device[]} devices @param {Overview} overview */
function devicesCard(devices, overview) {
  const oldestFirst = [...devices].sort((a, b) => (a.last_run ?? 0) - (b.last_run ?? 0));
  return card(
    "Devices",
    "A stale device has stopped recording, so its baselines are old.",
    table(["Device", "Last run", "State"], oldestFirst, ({ name, last_run, stale, runs }) => [
      h("span", {}, h("a", { href: address({ device: name }) }, name), h("small", {}, counted(runs, "run"))),
      last_run === null
        ? "never"
        : h(
            "span",
            { class: "nowrap" },
            date(last_run),
            h("small", {}, `${counted(Math.max(0, Math.floor((overview.generated - last_run) / DAY)), "day")} ago`),
          ),
      last_run === null ? badge("new") : badge(stale ? "missing" : "steady", stale ? "Stale" : "Current"),
    ]),
  );
}

/** @param {Capped<{device: string, item: Headline<number>}>} noisy @param {Overview} overview */
function noisyCard(noisy, overview) {
  const rows = noisy.shown;
  const list = table(
    ["Metric", ">Threshold", "~Recent runs"],
    rows,
    ({ device, item }) => [metricCell(device, item.name), percent(item.detail), sparkline(item.recent)],
    5,
  );
  return card(
    "Too noisy to gate",
    `These could not show a ${overview.noisy_pct}% slowdown.`,
    rows.length > 0 ? list : nothing("None."),
    remainder(noisy),
  );
}
