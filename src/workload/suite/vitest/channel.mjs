// The conversation with bench-gate: requests and replies, a line of JSON each, through two named pipes.
//
// Vitest's main process and its workers take turns at it, and a request that has been read but not yet taken
// on waits in a file. Reads block, so that nothing here runs while the other side is timed.

import fs from "node:fs";

/**
 * @typedef {{ file: number, task: string, place: number }} Address `place` counts the benchmarks within a test.
 * @typedef {{ ask: "enter", address: Address, warm_up: number, round: number }} Enter
 * @typedef {{ ask: "time", warm_up: number, calls: number }} Time
 * @typedef {{ ask: "list" | "leave" | "outline" | "quit" } | Time | Enter} Request
 * @typedef {{ request: Request, isFromWorker: boolean }} Pending
 */

const { appendFileSync, existsSync, openSync, readFileSync, readSync, rmSync, writeFileSync, writeSync } = fs;
const { parse, stringify } = JSON;
export const settings = JSON.parse(process.env.BENCH_GATE_WORKER ?? "");
const folder = settings.pipes;
const [pendingFile, listFile] = [`${folder}/pending`, `${folder}/list`];
const requests = openSync(`${folder}/requests`, "r");
const replies = openSync(`${folder}/replies`, "a");
// Under a profiler they are in a file. The first is for the main process, and the rest are for its worker.
const script = fs.fstatSync(requests).isFile() ? readFileSync(requests, "utf8").trimEnd().split("\n") : undefined;
const scripted = process.env.VITEST_WORKER_ID === undefined ? script?.slice(0, 1) : script?.slice(1);
const buffer = Buffer.alloc(1 << 16);

/** @returns {Request} */
export function receive() {
  if (scripted) return parse(scripted.shift() ?? '{"ask": "quit"}');
  let length = 0;
  do {
    const count = readSync(requests, buffer, length, buffer.length - length, null);
    if (count === 0) return { ask: "quit" };
    length += count;
  } while (buffer[length - 1] !== "\n".charCodeAt(0));
  return parse(buffer.toString("utf8", 0, length));
}

/** @param {object} fields */
export function reply(fields) {
  writeSync(replies, `${stringify(fields)}\n`);
}

/**
 * @param {string} what
 * @param {any} error
 */
export function failureOf(what, error) {
  const message = String(error?.message ?? error).split("\n")[0];
  return { failure: `${what}: ${message}`, details: String(error?.stack ?? "") };
}

/** @returns {Pending | undefined} */
export function pending() {
  return existsSync(pendingFile) ? parse(readFileSync(pendingFile, "utf8")) : undefined;
}

/** @param {Pending | undefined} next */
export function setPending(next) {
  if (next) writeFileSync(pendingFile, stringify(next));
  else rmSync(pendingFile, { force: true });
}

/** @param {object} found A benchmark or a script, for the main process. */
export function addToList(found) {
  appendFileSync(listFile, `${stringify(found)}\n`);
}

/** @returns {any[]} */
export function takeList() {
  const lines = existsSync(listFile) ? readFileSync(listFile, "utf8").trimEnd().split("\n") : [];
  rmSync(listFile, { force: true });
  return lines.map((line) => parse(line));
}
