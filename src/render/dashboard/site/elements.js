// Small pieces of page. Text only ever enters as a text node, so no name can become markup.

/** Worst first. Each has a shape and a word, so that colour is never the only signal.
 * @type {Record<Status, {mark: string, label: string, meaning: string}>} */
const STATUSES = {
  worse: { mark: "!", label: "Worse", meaning: "a recent step or drift for the worse, not acknowledged" },
  red: { mark: "✕", label: "Over limit", meaning: "the latest run alone was past its limit" },
  missing: { mark: "?", label: "Missing", meaning: "absent from the latest runs" },
  noisy: { mark: "≈", label: "Noisy", meaning: "too noisy to gate" },
  better: { mark: "★", label: "Better", meaning: "a recent step or drift for the better" },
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
 * @param {string} label @param {string} key @param {[string, string][]} options @param {string} chosen
 * @param {Params} also What else a choice sets. */
function chooser(label, key, options, chosen, also = {}) {
  const select = h("select", { name: key });
  for (const [value, text] of options) select.add(new Option(text, value, false, value === chosen));
  select.onchange = () => location.assign(amended({ [key]: select.value, ...also }));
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

/** @param {...Child} content */
function problem(...content) {
  return h("p", { class: "nothing", role: "alert" }, ...content);
}

/** @param {Status} status @param {string} text @param {string} mark */
function badge(status, text = STATUSES[status].label, mark = STATUSES[status].mark) {
  return h("span", { class: `badge ${status}` }, h("span", { "aria-hidden": "true" }, mark), ` ${text}`);
}

/** Points the way that the line goes, which for a rate that got worse is down. @param {boolean} rose */
function arrow(rose) {
  return rose ? "▲" : "▼";
}

/** @param {number} pct @param {boolean} rose */
function changeBadge(pct, rose) {
  return badge(pct > 0 ? "worse" : "better", worsening(pct), arrow(rose));
}

/** @param {Change} change */
function excuse({ standing }) {
  if (standing === "machine") return ", with the whole machine";
  return ["acknowledged", "recovered"].includes(standing) ? `, ${standing}` : "";
}

/** @param {Change} change */
function changeCell(change) {
  const { pct, kind, reason } = change;
  return h(
    "span",
    {},
    changeBadge(pct, change.after > change.before),
    h("small", {}, kind, excuse(change), reason && `: ${reason}`),
  );
}

/** @param {{verdict: string}} proposal @param {string} text */
function verdictBadge({ verdict }, text = verdict) {
  /** @type {Record<string, Status>} */
  const likeness = { regressed: "red", improved: "better", unchanged: "steady", new: "new", ungated: "tracked" };
  return badge(likeness[verdict] ?? "missing", text);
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

/** A table's position among these names it in the address. @type {HTMLElement[]} */
const tablesOnPage = [];

/** A heading that starts with `>` is of numbers. With `~`, a phone shows the value under its row.
 * @template T
 * @param {string[]} headings @param {T[]} items @param {(item: T) => Child[]} cells @param {number} page */
function table(headings, items, cells, page = 10) {
  const style = headings.map((text) => `${/^~?>/.test(text) ? "number" : ""} ${text[0] === "~" ? "folded" : ""}`);
  const titles = headings.map((text) => text.replace(/^~?>?/, ""));
  const head = titles.map((title, at) => h("th", { scope: "col", class: style[at] }, title));
  const body = h("tbody");
  const key = `rows${tablesOnPage.push(body)}`;
  const showMore = () => {
    extend(Math.max(page, 50))?.querySelector("a")?.focus();
    remember({ [key]: String(body.rows.length) });
  };
  const more = button("", showMore, { class: "more" });
  const cell = (/** @type {Child} */ content, /** @type {number} */ at) =>
    h("td", { class: style[at], "data-heading": titles[at] }, content);
  const extend = (/** @type {number} */ count) => {
    const rows = items
      .slice(body.rows.length, body.rows.length + count)
      .map((item) => h("tr", {}, ...cells(item).map(cell)));
    body.append(...rows);
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === items.length;
    return rows.at(0);
  };
  extend(Math.max(page, Number(param(key)) || 0));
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
