// The page's state, which is all in the address, and its data, which is fetched on demand.

/** @typedef {Record<string, string | null>} Params */

/** @param {string} key */
function param(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/** The address of a view. Empty values are left out. @param {Params} params */
function address(params) {
  const given = Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : []));
  return `#${new URLSearchParams(given)}`;
}

/** The current address with some values changed. @param {Params} changes */
function amended(changes) {
  return address({ ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes });
}

/** Notes a change in the address, without a redraw or a step for Back. @param {Params} changes */
function remember(changes) {
  history.replaceState(history.state, "", amended(changes));
}

/** The device that the reader narrowed the site to. In a series' address, `device` only says whose series it is. */
function deviceFilter() {
  return param(param("view") === "series" ? "filter" : "device");
}

/** @param {string} device @param {string} metric */
function seriesAddress(device, metric) {
  return address({ view: "series", device, metric, filter: deviceFilter() });
}

/** Whether text holds every word of a query, in which `*` is anything. @param {string} query */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    return words.every((word) => {
      let from = 0;
      return word.split("*").every((piece) => {
        const at = lower.indexOf(piece, from);
        from = at + piece.length;
        return at >= 0;
      });
    });
  };
}

/** @type {Map<string, Promise<unknown>>} */
const requested = new Map();
/** @type {Map<string, unknown>} */
const arrived = new Map();

// Each data file is one call of this.
Object.assign(window, {
  deliver: (/** @type {string} */ file, /** @type {string} */ json) => arrived.set(file, JSON.parse(json)),
});

/** Data comes as scripts, because a page opened from disk may not use `fetch`. @param {string} file */
function load(file) {
  const request =
    requested.get(file) ??
    new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = `data/${file}.js?${document.body.dataset.version}`;
      script.onload = script.onerror = () => {
        if (arrived.has(file)) return resolve(arrived.get(file));
        requested.delete(file);
        reject(new Error(`data/${file}.js did not load. Keep the whole folder together, and unzip it first.`));
      };
      document.head.append(script);
    });
  requested.set(file, request);
  return request;
}

function loadCatalogue() {
  return /** @type {Promise<Entry[]>} */ (load("catalogue"));
}

/** The metrics of the chosen device, or of all. */
async function loadChosen() {
  const device = param("device");
  return (await loadCatalogue()).filter((entry) => !device || entry.device === device);
}

/** @param {Entry} entry @returns {Promise<{points: Point[], plain: Point[], changes: Change[]}>} */
async function loadSeries(entry) {
  const [runs, chunk] = /** @type {[Runs, [string, Points][]]} */ (
    await Promise.all([load(entry.runs_file), load(entry.points_file)])
  );
  const own = new Map(chunk).get(entry.name);
  if (!own) throw new Error("The dashboard was written again since this page was opened. Reload it.");
  const red = new Set(own.red);
  const ofRun = (/** @type {number} */ run) => ({
    time: runs.time[run],
    commit: runs.commit[run],
    excluded: runs.excluded[run],
    setup: runs.setups[runs.setup[run]],
  });
  const points = own.run.map((run, at) => ({
    ...ofRun(run),
    value: own.value[at],
    baseline: own.baseline[at],
    limit: own.limit[at],
    red: red.has(at),
    ratio: own.anchored?.ratios[at],
  }));
  const unjudged = { baseline: null, limit: null, red: false };
  const plain = (own.anchored?.plain ?? []).map(([run, value]) => ({ ...ofRun(run), value, ...unjudged }));
  return { points, plain, changes: own.changes };
}
