// The searchable list of every metric.

/** @returns {Promise<() => Child[]>} */
async function metricsView() {
  const matches = matcher(param("q"));
  const [status, verdict, within] = [param("status"), param("verdict"), param("case")];
  const found = (await loadChosen())
    .filter((entry) => matches(`${entry.name} ${entry.device}`) && (!within || entry.case === within))
    .sort(worstFirst);
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES)).map((key) => {
    const count = found.filter((entry) => entry.status === key).length;
    return /** @type {[string, string]} */ ([key, `${STATUSES[key].label} (${count})`]);
  });
  const verdicts = [...grouped(found, (entry) => entry.proposal?.verdict)].flatMap(([key, { length }]) =>
    key ? [/** @type {[string, string]} */ ([key, `${key} (${length})`])] : [],
  );
  const shown = found.filter(
    (entry) => (!status || entry.status === status) && (!verdict || entry.proposal?.verdict === verdict),
  );
  if (verdict) shown.sort((a, b) => Math.abs(b.proposal?.pct ?? 0) - Math.abs(a.proposal?.pct ?? 0));
  return () => [
    h("h1", {}, "Metrics"),
    h(
      "div",
      { class: "choices" },
      chooser("Status", "status", [["", "Any"], ...statuses], status),
      (verdicts.length > 0 || verdict) && chooser("Pull request", "verdict", [["", "Any"], ...verdicts], verdict),
      within && h("a", { class: "chip", href: amended({ case: null }), title: "Remove this filter" }, `in ${within} ✕`),
      h("span", { class: "note", role: "status" }, counted(shown.length, "metric")),
    ),
    h(
      "section",
      { class: "card" },
      shown.length > 0
        ? metricsTable(shown, 50)
        : nothing("No metric matches. Every word must appear, and * stands for anything."),
    ),
  ];
}

/** @param {Entry} a @param {Entry} b */
function worstFirst(a, b) {
  const size = (/** @type {Entry} */ entry) =>
    Math.abs((entry.status === "noisy" ? entry.threshold_pct : entry.change_pct) ?? 0);
  return severity(a.status) - severity(b.status) || size(b) - size(a) || naturally(a.name, b.name);
}

/** @param {string} device @param {string} name */
function metricCell(device, name) {
  return h("span", {}, seriesLink(device, name), h("small", {}, device));
}

/** @param {Proposal} proposal */
function proposalCell(proposal) {
  return h("span", {}, verdictBadge(proposal), proposal.pct !== null && ` ${worsening(proposal.pct)}`);
}

/** @param {Entry[]} entries @param {number} page @param {string} heading Of the first column.
 * @param {(entry: Entry) => Child} link Its cell. */
function metricsTable(entries, page = 10, heading = "Metric", link = ({ device, name }) => metricCell(device, name)) {
  const proposed = entries.some((entry) => entry.proposal) ? ["~Pull request"] : [];
  const cells = (/** @type {Entry} */ entry) => [
    link(entry),
    entry.change_pct !== null && ["worse", "better"].includes(entry.status)
      ? changeBadge(entry.change_pct, entry.change_pct > 0 === (entry.better === "lower"))
      : badge(entry.status),
    amount(entry.latest, entry.unit),
    percent(entry.threshold_pct),
    ...proposed.map(() => entry.proposal && proposalCell(entry.proposal)),
  ];
  return table([heading, "Status", "~>Latest", "~>Threshold", ...proposed], entries, cells, page);
}
