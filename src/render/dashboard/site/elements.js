// Small pieces of page. Text only ever enters as a text node, so no name can become markup.

/** Worst first. Each has a shape and a word, so that colour is never the only signal.
 * @type {Record<Status, {mark: string, label: string, meaning: string}>} */
const STATUSES = {
  worse: { mark: "▲", label: "Worse", meaning: "a recent step or drift for the worse, not acknowledged" },
  red: { mark: "✕", label: "Over limit", meaning: "the latest run alone was past its limit" },
  missing: { mark: "?", label: "Missing", meaning: "absent from the latest runs" },
  noisy: { mark: "≈", label: "Noisy", meaning: "too noisy to gate" },
  better: { mark: "▼", label: "Better", meaning: "a recent step or drift for the better" },
  steady: { mark: "✓", label: "Steady", meaning: "within its threshold" },
  new: { mark: "+", label: "New", meaning: "not enough history to judge" },
  tracked: { mark: "○", label: "Tracked", meaning: "not gated" },
  retired: { mark: "–", label: "Retired", meaning: "no longer measured" },
};

/** @param {Status} status */
function severity(status) {
  return Object.keys(STATUSES).indexOf(status);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, string>} attributes @param {...Child} children
 */
function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} label @param {() => void} action @param {Record<string, string>} attributes */
function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.onclick = action;
  return element;
}

/** A list whose choice is kept in the address.
 * @param {string} label @param {string} key @param {[string, string][]} options @param {string} chosen */
function chooser(label, key, options, chosen) {
  const select = h("select", { id: `choose-${key}` });
  for (const [value, text] of options) select.add(new Option(text, value, false, value === chosen));
  select.onchange = () => location.assign(amended({ [key]: select.value }));
  return h("label", {}, label, select);
}

/** @param {string} title @param {string} note @param {...Child} content */
function card(title, note, ...content) {
  return h("section", { class: "card" }, h("h2", {}, title), note && h("p", { class: "note" }, note), ...content);
}

/** @param {string} text */
function nothing(text) {
  return h("p", { class: "nothing" }, text);
}

/** @param {Status} status @param {string} text */
function badge(status, text = STATUSES[status].label) {
  const mark = h("span", { "aria-hidden": "true" }, STATUSES[status].mark);
  return h("span", { class: `badge ${status}` }, mark, ` ${text}`);
}

/** @param {number} pct */
function changeBadge(pct) {
  return badge(pct > 0 ? "worse" : "better", worsening(pct));
}

/** @param {Change} change */
function excuse({ standing }) {
  if (standing === "machine") return ", with the whole machine";
  return ["acknowledged", "recovered"].includes(standing) ? `, ${standing}` : "";
}

/** @param {Change} change */
function changeCell(change) {
  const { pct, kind, reason } = change;
  return h("span", {}, changeBadge(pct), h("small", {}, kind, excuse(change), reason && `: ${reason}`));
}

/** @param {Proposal} proposal */
function verdictBadge({ verdict }) {
  /** @type {Record<string, Status>} */
  const likeness = { regressed: "red", improved: "better", unchanged: "steady", new: "new", ungated: "tracked" };
  return badge(likeness[verdict] ?? "missing", verdict);
}

/** A name that wraps between its words. @param {string} name */
function breakable(name) {
  return h("span", { class: "name" }, ...name.split(/(?<=[/._])/).flatMap((piece) => [piece, h("wbr")]));
}

/** @param {string} device @param {string} name @param {string} text */
function seriesLink(device, name, text = name) {
  return h("a", { href: seriesAddress(device, name) }, breakable(text));
}

/** @param {string | null} commit @param {Overview} overview */
function commitLink(commit, overview) {
  if (commit === null) return "not recorded";
  if (!/^[0-9a-f]{7,64}$/i.test(commit)) return commit;
  const short = h("code", {}, commit.slice(0, 9));
  return overview.commit_url ? h("a", { href: overview.commit_url + commit }, short) : short;
}

/** A heading that starts with `>` is of numbers, and with `~` is left out on a phone.
 * @template T
 * @param {string[]} headings @param {T[]} items @param {(item: T) => Child[]} cells @param {number} page */
function table(headings, items, cells, page = 10) {
  const style = headings.map((text) => `${/^~?>/.test(text) ? "number" : ""} ${text[0] === "~" ? "wide" : ""}`);
  const head = headings.map((text, at) => h("th", { scope: "col", class: style[at] }, text.replace(/^~?>?/, "")));
  const body = h("tbody");
  const more = button("", () => extend(Math.max(page, 50))?.querySelector("a")?.focus(), { class: "more" });
  const extend = (/** @type {number} */ count) => {
    const rows = items
      .slice(body.rows.length, body.rows.length + count)
      .map((item) => h("tr", {}, ...cells(item).map((cell, at) => h("td", { class: style[at] }, cell))));
    body.append(...rows);
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === items.length;
    return rows.at(0);
  };
  extend(page);
  return h("div", {}, h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, ...head)), body)), more);
}

/** @param {[string, Child][]} pairs */
function facts(pairs) {
  const fact = (/** @type {[string, Child]} */ [term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value));
  return h("dl", { class: "facts" }, ...pairs.filter(([, value]) => value).map(fact));
}

/** @param {number[]} values */
function sparkline(values) {
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const y = (/** @type {number} */ value) => (high > low ? 22 - (20 * (value - low)) / (high - low) : 12);
  line.setAttribute(
    "points",
    values.map((value, at) => `${(at * 120) / (values.length - 1 || 1)},${y(value)}`).join(" "),
  );
  svg.setAttribute("viewBox", "0 0 120 24");
  svg.setAttribute("class", "sparkline");
  svg.setAttribute("aria-hidden", "true");
  svg.append(line);
  return svg;
}
