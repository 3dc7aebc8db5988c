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
let [drawings, drawnPlace] = [0, ""];

function currentView() {
  return VIEWS.has(param("view")) ? param("view") : "overview";
}

async function draw() {
  const drawing = ++drawings;
  page.main.setAttribute("aria-busy", "true");
  try {
    const overview = /** @type {Overview} */ (await load("overview"));
    const content = await (VIEWS.get(currentView()) ?? overviewView)(overview);
    // A later address may have overtaken this one while its data loaded.
    if (drawing !== drawings) return;
    drawFrame(overview);
    replaceContent(content);
  } catch (error) {
    console.error(error);
    if (drawing === drawings) replaceContent(() => [h("p", { class: "nothing", role: "alert" }, String(error))]);
  }
  if (drawing === drawings) page.main.setAttribute("aria-busy", "false");
}

/** @param {Overview} overview */
function drawFrame(overview) {
  const [view, device] = [currentView(), param("device")];
  document.title = `${view === "series" ? param("metric") : view} · bench-gate`;
  for (const link of document.querySelectorAll("nav a")) {
    const target = link.getAttribute("data-view");
    link.setAttribute("href", address({ view: target === "overview" ? null : target, device }));
    link.setAttribute("aria-current", String(target === (view === "series" ? "metrics" : view)));
  }
  const options = overview.devices.map(({ name }) => new Option(name, name));
  page.device.replaceChildren(new Option("All devices", ""), ...options);
  page.device.value = device;
  if (page.search.value !== param("q")) page.search.value = param("q");
  page.footer.textContent = `Written ${dateAndTime(overview.generated)} by bench-gate. Charts by uPlot.`;
}

/** Keeps the reader's place within a page, and starts a new page at its top. @param {() => Child[]} content */
function replaceContent(content) {
  const focused = document.activeElement;
  const wasInside = page.main.contains(focused);
  for (const dispose of chartDisposers.splice(0)) dispose();
  page.main.replaceChildren(h("div", {}, ...content()));
  const place = `${currentView()} ${param("metric")}`;
  if (place !== drawnPlace) scrollTo(0, 0);
  drawnPlace = place;
  if (wasInside) (document.getElementById(focused?.id ?? "") ?? page.main).focus({ preventScroll: true });
}

function search() {
  const q = page.search.value;
  // Typing narrows a list where it stands, so that Back does not step through each letter.
  if (["metrics", "sweeps", "breakdowns"].includes(currentView())) remember({ q });
  else history.pushState(null, "", address({ view: "metrics", device: param("device"), q }));
  draw();
}

/** `/` goes to the search box, and the arrows go from there through a table's rows. @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const row = target.closest("tbody tr");
  /** @type {HTMLElement | null | undefined} */
  let next;
  if (event.key === "/" && !target.matches("input, select")) next = page.search;
  if (event.key === "ArrowDown")
    next = (target === page.search ? page.main.querySelector("tbody") : row?.nextElementSibling)?.querySelector("a");
  if (event.key === "ArrowUp" && row) next = row.previousElementSibling?.querySelector("a") ?? page.search;
  if (event.key === "Enter" && target === page.search) page.main.querySelector("tbody")?.querySelector("a")?.click();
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
  draw();
}

page.search.addEventListener("input", search);
page.device.addEventListener("change", () => location.assign(amended({ device: page.device.value })));
page.theme.addEventListener("click", () =>
  applyTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"),
);
prefersDark.addEventListener("change", () => applyTheme());
addEventListener("keydown", onKey);
addEventListener("hashchange", draw);
applyTheme();
