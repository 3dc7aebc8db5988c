// In a vitest worker: which of the project's functions each benchmark runs, by V8's own counts.

import childProcess from "node:child_process";
import fs from "node:fs";
import { Session } from "node:inspector";
import { syncBuiltinESMExports } from "node:module";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import threads from "node:worker_threads";
import { addToList, settings } from "./channel.mjs";

/** @type {string[] | undefined} The files that differ between the sides, while reach is being looked for. */
const differing = settings.watched ?? undefined;
const session = new Session();
/** @type {Set<string>} */
const sent = new Set();
/** Whether edited code may have been used unseen: by another process or thread, or as data. */
let isBlind = false;
/** @type {string[] | undefined} Whatever ran as the file was loaded counts for each of its benchmarks. */
let atStart;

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

/**
 * Its path from the root, if it is the project's.
 * @param {unknown} name A path or a URL.
 */
function ownFile(name) {
  const path = String(name).split("?")[0] ?? "";
  try {
    const file = relative(settings.root, fs.realpathSync(path.startsWith("file:") ? fileURLToPath(path) : path));
    return /^\.\.|(^|\/)node_modules\//.test(file) ? undefined : file;
  } catch {
    return undefined;
  }
}

/**
 * @param {any} owner
 * @param {string[]} methods
 * @param {(first: unknown) => boolean} blinds
 */
function watch(owner, methods, blinds) {
  /** @param {"apply" | "construct"} trap */
  const noting =
    (trap) =>
    (/** @type {any[]} */ ...call) => {
      isBlind ||= blinds(call[trap === "apply" ? 2 : 1][0]);
      return /** @type {any} */ (Reflect[trap])(...call);
    };
  for (const method of methods)
    owner[method] = new Proxy(owner[method], { apply: noting("apply"), construct: noting("construct") });
}

if (differing) {
  const differs = (/** @type {unknown} */ file) => differing.includes(ownFile(file) ?? "");
  watch(childProcess, ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"], () => true);
  watch(threads, ["Worker"], () => true);
  watch(fs, ["readFile", "readFileSync", "open", "openSync"], differs);
  watch(fs.promises, ["readFile", "open"], differs);
  syncBuiltinESMExports();
  session.connect();
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
}

/** The ids of the functions that have run since it was last called. It passes on those that V8 knows of. */
function take() {
  const ids = [];
  for (const { scriptId, url, functions } of ask("Profiler.takePreciseCoverage").result) {
    const file = ownFile(url);
    if (!file) continue;
    // The initialisers of a class's fields span its methods, and are part of what defines it.
    const real = functions.filter((/** @type {any} */ { functionName }) => !functionName.startsWith("<"));
    const script = `${file}:${url.split("?")[1] ?? ""}`;
    const spans = real.map((/** @type {any} */ { functionName: name, ranges: [{ startOffset, endOffset, count }] }) => {
      return { id: `${script}:${startOffset}-${endOffset}`, name, start: startOffset, end: endOffset, count };
    });
    ids.push(...spans.filter((/** @type {any} */ span) => span.count > 0).map((/** @type {any} */ span) => span.id));
    if (!sent.has(scriptId)) ask("Debugger.enable");
    const source = sent.has(scriptId) ? undefined : ask("Debugger.getScriptSource", { scriptId }).scriptSource;
    sent.add(scriptId);
    addToList({ script, file, source, spans });
  }
  ask("Debugger.disable");
  return ids;
}

export function endStart() {
  if (differing) atStart ??= take();
}

/** `null` where that cannot be told, or was not asked. */
export function ran() {
  const ids = differing && take();
  return ids && !isBlind ? [...(atStart ?? []), ...ids] : null;
}
