// The header's controls, and drawing the view that the address names.

/** A view loads its data, then gives a function that draws it without waiting.
 * @type {Map<string, (overview: Overview) => Promise<() => Child[]>>} */
const VIEWS = new Map([
  ["overview", overviewView],
  ["metrics", metricsView],
  ["series", seriesView],
  ["sweeps", sweepsView],
  ["breakdowns", breakdownsView],
]);

const page = {
  main: /** @type {HTMLElement} */ (document.querySelector("main")),
  footer: /** @type {HTMLElement} */ (document.querySelector("footer")),
  search: /** @type {HTMLInputElement} */ (document.querySelector("#search")),
  device: /** @type {HTMLSelectElement} */ (document.querySelector("#device")),
  theme: /** @type {HTMLButtonElement} */ (document.querySelector("#theme")),
};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let [drawings, drawnPage] = [0, ""];
let lastDrawing = Promise.resolve();

function currentView() {
  return VIEWS.has(param("view")) ? param("view") : "overview";
}

/** @param {Place | null} place Where the reader was, if they have come back. */
function draw(place = null) {
  lastDrawing = loadAndDraw(++drawings, place);
}

/** @param {number} drawing @param {Place | null} place */
async function loadAndDraw(drawing, place) {
  page.main.setAttribute("aria-busy", "true");
  try {
    const overview = /** @type {Overview} */ (await load("overview"));
    const isKnown = !param("device") || overview.devices.some(({ name }) => name === param("device"));
    const content = await (isKnown ? (VIEWS.get(currentView()) ?? overviewView) : unknownDeviceView)(overview);
    // A later address may have overtaken this one while its data loaded.
    if (drawing !== drawings) return;
    drawFrame(overview);
    await replaceContent(content, place);
  } catch (error) {
    console.error(error);
    if (drawing === drawings) await replaceContent(() => [problem(String(error))], null);
  }
  if (drawing === drawings) page.main.setAttribute("aria-busy", "false");
}

/** @param {Overview} overview @returns {Promise<() => Child[]>} */
async function unknownDeviceView({ devices }) {
  const links = devices.flatMap(({ name }) => [" ", h("a", { href: amended({ device: name }) }, name)]);
  return () => [
    h("h1", {}, "Unknown device"),
    problem(`No device is called “${param("device")}”. Choose one:`, ...links),
  ];
}

/** @param {Overview} overview */
function drawFrame(overview) {
  const [view, device] = [currentView(), deviceFilter()];
  document.title = `${view === "series" ? param("metric") : view} · bench-gate`;
  for (const link of document.querySelectorAll("nav a")) {
    const target = link.getAttribute("data-view");
    link.setAttribute("href", address({ view: target === "overview" ? null : target, device }));
    link.setAttribute("aria-current", String(target === (view === "series" ? "metrics" : view)));
  }
  const options = overview.devices.map(({ name }) => new Option(name, name));
  page.device.replaceChildren(new Option("All devices", ""), ...options);
  page.device.value = param("device");
  if (page.search.value !== param("q")) page.search.value = param("q");
  page.footer.textContent = `Written ${dateAndTime(overview.generated)} by bench-gate. Charts by uPlot.`;
}

/** Keeps the reader's place within a page, and starts a new page at its top.
 * @param {() => Child[]} content @param {Place | null} place */
async function replaceContent(content, place) {
  const [before, lastPage] = [currentPlace(), drawnPage];
  drawnPage = `${currentView()} ${param("metric")}`;
  for (const dispose of chartDisposers.splice(0)) dispose();
  tablesOnPage.length = 0;
  page.main.replaceChildren(h("div", {}, ...content()));
  // uPlot gives a chart its height in a microtask.
  await Promise.resolve();
  if (before.focus >= 0) page.main.focus({ preventScroll: true });
  goToPlace(place ?? (drawnPage === lastPage ? before : { scroll: 0, focus: -1 }));
}

/** The first row of the list that the search box asks for, once it is drawn. */
async function firstMatch() {
  while (page.main.getAttribute("aria-busy") === "true") await lastDrawing;
  return page.main.querySelector("tbody")?.querySelector("a");
}

function search() {
  const q = page.search.value;
  // Typing narrows a list where it stands, so that Back does not step through each letter.
  if (["metrics", "sweeps", "breakdowns"].includes(currentView())) remember({ q });
  else history.pushState(null, "", address({ view: "metrics", device: deviceFilter(), q }));
  draw();
}

/** `/` goes to the search box, and the arrows go from there through a table's rows. @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const row = target.closest("tbody tr");
  /** @type {HTMLElement | null | undefined} */
  let next;
  if (event.key === "/" && !target.matches("input, select")) next = page.search;
  if (event.key === "ArrowDown") next = row?.nextElementSibling?.querySelector("a");
  if (event.key === "ArrowUp" && row) next = row.previousElementSibling?.querySelector("a") ?? page.search;
  if (event.key === "ArrowDown" && target === page.search) {
    event.preventDefault();
    firstMatch().then((link) => link?.focus());
  }
  if (event.key === "Enter" && target === page.search) firstMatch().then((link) => link?.click());
  if (!next || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  next.focus();
}

/** The system's theme, unless the reader chose another. @param {string} [chosen] */
function applyTheme(chosen) {
  let theme = chosen;
  try {
    if (chosen) localStorage.setItem("bench-gate-theme", chosen);
    theme = localStorage.getItem("bench-gate-theme") ?? undefined;
  } catch {
    // Without storage the choice lasts as long as the page.
  }
  document.documentElement.dataset.theme = theme ?? (prefersDark.matches ? "dark" : "light");
}

/** Charts take their colours as they are drawn. @param {string} [chosen] */
function switchTheme(chosen) {
  applyTheme(chosen);
  draw();
}

function chooseDevice() {
  const device = page.device.value;
  location.assign(amended({ device, filter: currentView() === "series" ? device : null, point: null }));
}

page.search.addEventListener("input", search);
page.device.addEventListener("change", chooseDevice);
page.theme.addEventListener("click", () =>
  switchTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"),
);
prefersDark.addEventListener("change", () => switchTheme());
addEventListener("keydown", onKey);
addEventListener("hashchange", () => draw(history.state));
applyTheme();
draw(history.state);
