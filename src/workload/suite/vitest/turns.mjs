// In a vitest worker: times one benchmark in the turns that bench-gate asks for.

import { performance } from "node:perf_hooks";
import { failureOf, pending, receive, reply, setPending } from "./channel.mjs";
import { endStart, ran } from "./coverage.mjs";
import { stopwatch } from "./stopwatch.mjs";

/**
 * @typedef {(this: any, ...args: any[]) => any} Call
 * @typedef {{ beforeAll?: Call, beforeEach?: Call, afterEach?: Call, afterAll?: Call }} Hooks
 * @typedef {{ name: string, fn: Call, opts: Hooks }} Task
 * @typedef {{ setup?: Call, teardown?: Call }} Options
 */

// A benchmark may fake the timers.
const now = performance.now.bind(performance);

/** @type {{ start: Call, stop: Call } | undefined} Only under a profiler. */
const sampler = /** @type {any} */ (globalThis).benchGateSampler;

const first = pending()?.request;
export const isListing = first?.ask === "list";

/** The request to enter a benchmark, if it is for this worker: for its file, and in its round. */
export function wanted() {
  const request = pending()?.request;
  if (request?.ask !== "enter" || first?.ask !== "enter") return undefined;
  return request.round === first.round && request.address.file === first.address.file ? request : undefined;
}

/**
 * @param {Task} task
 * @param {number} calls
 */
function callMany(task, calls) {
  const start = now();
  for (let call = 0; call < calls; call++) task.fn();
  return now() - start;
}

// Having seen several functions, the loop inlines none, and so cannot drop the work of one whose result is unused.
for (const fn of [() => 1, () => 2, () => 3]) callMany({ name: "", fn, opts: {} }, 1000);

/**
 * @param {Task} task
 * @param {number} calls
 */
async function awaitMany(task, calls) {
  const start = now();
  for (let call = 0; call < calls; call++) await task.fn();
  return now() - start;
}

/**
 * @param {Task} task
 * @param {Options} options
 * @param {"warmup" | "run"} mode
 */
async function setUp(task, options, mode) {
  await options.setup?.(task, mode);
  await task.opts.beforeAll?.call(task, mode);
}

/**
 * @param {Task} task
 * @param {Options} options
 * @param {"warmup" | "run"} mode
 */
async function tearDown(task, options, mode) {
  await task.opts.afterAll?.call(task, mode);
  await options.teardown?.(task, mode);
}

/**
 * Finds out by one call, between the hooks of a warm-up.
 * @param {Task} task
 * @param {Options} options
 */
async function isAsync(task, options) {
  await setUp(task, options, "warmup");
  await task.opts.beforeEach?.call(task, "warmup");
  const returned = task.fn();
  await returned;
  await task.opts.afterEach?.call(task, "warmup");
  await tearDown(task, options, "warmup");
  return typeof returned?.then === "function";
}

/**
 * Serves the wanted benchmark until it is left, and then waits for the next request.
 * @param {Task} task
 * @param {Options} options
 * @param {import("./channel.mjs").Enter} entered
 */
export async function visit(task, options, entered) {
  setPending(undefined);
  endStart();
  try {
    await takeTurns(task, options, entered.warm_up);
    reply({ ran: ran() });
  } catch (error) {
    reply(failureOf("failed", error));
  }
  setPending({ request: receive(), isFromWorker: true });
}

/**
 * @param {Task} task
 * @param {Options} options
 * @param {number} warmUp
 */
async function takeTurns(task, options, warmUp) {
  const loop = (await isAsync(task, options)) ? awaitMany : callMany;
  /** @param {number} calls */
  const time = async (calls) => {
    const { beforeEach, afterEach } = task.opts;
    if (!beforeEach && !afterEach) return loop(task, calls);
    let milliseconds = 0;
    for (let call = 0; call < calls; call++) {
      await beforeEach?.call(task, "run");
      milliseconds += await loop(task, 1);
      await afterEach?.call(task, "run");
    }
    return milliseconds;
  };
  await setUp(task, options, "run");
  // In several calls, as in the turns, so that the loop is compiled as it will be used.
  const batch = Math.ceil(warmUp / 20);
  for (let left = warmUp; left > 0; left -= batch) await time(batch);
  reply({ is_repeatable: true, pid: process.pid });
  for (let request = receive(); request.ask === "time"; request = receive()) {
    const { calls } = request;
    await time(request.warm_up);
    sampler?.start();
    const timed = await stopwatch(() => time(calls), calls);
    sampler?.stop();
    reply(timed);
  }
  await tearDown(task, options, "run");
}
