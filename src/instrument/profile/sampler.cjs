// Samples the stacks of whatever Node process loads it, with V8's profiler. interpreter.rs reads what it writes.

const { appendFileSync, readFileSync } = require("node:fs");
const inspector = require("node:inspector");
const { SourceMap } = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { setFlagsFromString } = require("node:v8");

/** @typedef {[name: string, file: string, line: number]} Frame */

const INTERVAL_MICROSECONDS = 200;
const session = new inspector.Session();
// The profiler gives most of an inlined function's time to its caller.
setFlagsFromString("--no-turbo-inlining --no-maglev-inlining");

/**
 * A session with one's own thread answers at once.
 * @param {string} method
 * @param {object} parameters
 * @returns {any}
 */
function ask(method, parameters = {}) {
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

function start() {
  session.connect();
  ask("Profiler.enable");
  ask("Profiler.setSamplingInterval", { interval: INTERVAL_MICROSECONDS });
  ask("Profiler.start");
}

/** Gives the function that finds where a frame's function was written. */
function sourceMaps() {
  /** @type {Map<string, string>} */
  const addresses = new Map();
  /** @type {Map<string, { map: SourceMap, base: URL } | undefined>} */
  const loaded = new Map();
  session.on("Debugger.scriptParsed", ({ params }) => addresses.set(params.scriptId, params.sourceMapURL ?? ""));
  ask("Debugger.enable");
  /**
   * @param {string} address
   * @param {URL} script
   */
  const load = (address, script) => {
    try {
      const isInline = address.startsWith("data:");
      const base = isInline ? script : new URL(address, script);
      const payload = JSON.parse(
        `${isInline ? Buffer.from(address.split(",")[1] ?? "", "base64") : readFileSync(base)}`,
      );
      return { map: new SourceMap(payload), base: payload.sourceRoot ? new URL(`${payload.sourceRoot}/`, base) : base };
    } catch {
      return undefined;
    }
  };
  return /** @returns {Frame} */ (/** @type {any} */ { functionName, url, scriptId, lineNumber, columnNumber }) => {
    const name = functionName.replace(/^\((.*)\)$/, "[$1]") || "<anonymous>";
    if (!/^(\/|file:)/.test(url)) return [name, url, 0];
    const [script, address] = [url.startsWith("/") ? pathToFileURL(url) : new URL(url), addresses.get(scriptId)];
    if (!loaded.has(scriptId)) loaded.set(scriptId, address ? load(address, script) : undefined);
    const { map, base } = loaded.get(scriptId) ?? {};
    const entry = /** @type {any} */ (map?.findEntry(lineNumber, columnNumber));
    const source = entry?.originalSource && new URL(entry.originalSource.replaceAll("#", "%23"), base);
    return source?.protocol === "file:"
      ? [name, fileURLToPath(source), entry.originalLine + 1]
      : [name, fileURLToPath(script), lineNumber + 1];
  };
}

/** @param {(stack: Frame[]) => Frame[]} trim */
function stop(trim) {
  const { nodes, samples, timeDeltas } = ask("Profiler.stop").profile;
  const frameOf = sourceMaps();
  /** @type {Map<number, { stack: Frame[], seconds: number, count: number }>} */
  const seen = new Map([[nodes[0].id, { stack: [], seconds: 0, count: 0 }]]);
  // A node comes before its children.
  const byId = new Map(nodes.map((/** @type {any} */ node) => [node.id, node]));
  for (const { id, children = [] } of nodes) {
    for (const child of children) {
      const stack = [...(seen.get(id)?.stack ?? []), frameOf(byId.get(child).callFrame)];
      seen.set(child, { stack, seconds: 0, count: 0 });
    }
  }
  for (const [at, id] of samples.entries()) {
    const node = seen.get(id);
    // A longer gap is time for which another program had the core.
    const seconds = Math.min(Math.max(timeDeltas[at], 0), 3 * INTERVAL_MICROSECONDS) / 1e6;
    if (node) Object.assign(node, { seconds: node.seconds + seconds, count: node.count + 1 });
  }
  const busy = [...seen.values()].filter(({ stack, count }) => count > 0 && stack[0]?.[0] !== "[idle]");
  const lines = busy.map(({ stack, seconds, count }) => `${JSON.stringify([trim(stack), seconds, count])}\n`);
  appendFileSync(`${__dirname}/samples/${process.pid}`, lines.join(""));
  session.disconnect();
}

if (process.env.BENCH_GATE_WORKER) {
  // A worker of vitest's says when. What a benchmark awaits runs outside the loop that calls it.
  /** @param {Frame[]} stack */
  const timed = (stack) => {
    const loop = stack.findLastIndex(([, file]) => file.endsWith("/turns.mjs"));
    return [/** @type {Frame} */ (["timed", "bench_gate_", 0]), ...stack.slice(loop + 1)];
  };
  // From 5, vitest gives its source maps only to a debugger. Opening a real one would listen on a port.
  inspector.url = () => "bench-gate";
  Object.assign(globalThis, { benchGateSampler: { start, stop: () => stop(timed) } });
} else {
  start();
  process.on("exit", () => stop((stack) => stack));
}
