// Vitest 5 on: stands in for tinybench when a test runs its benchmarks.

import { basename } from "node:path";
import { addToList } from "./channel.mjs";
import { isListing, visit, wanted } from "./turns.mjs";

/** @type {WeakMap<object, number>} How many benchmarks each test has run. */
const counts = new WeakMap();

/**
 * @param {any} task
 * @returns {string}
 */
const nameOf = (task) => `${task.suite ? nameOf(task.suite) : basename(task.file.filepath)} > ${task.name}`;

/** @param {number} value */
function statistics(value) {
  const levels = { mean: value, min: value, max: value, p50: value, p75: value, p99: value, p995: value, p999: value };
  return { ...levels, aad: 0, critical: 0, df: 0, mad: 0, moe: 0, rme: 0, samplesCount: 1, sd: 0, sem: 0, variance: 0 };
}

export default {
  /** @param {{ test: any, options?: any, registrations: any[] }} group */
  async run({ test, options = {}, registrations }) {
    const first = counts.get(test) ?? 0;
    counts.set(test, first + registrations.length);
    const tasks = registrations.map(({ name, fn, fnOpts }) => ({ name, fn, opts: fnOpts ?? {} }));
    if (isListing) {
      for (const [at, { name }] of tasks.entries()) {
        addToList({ name: `${nameOf(test)} > ${name}`, task: test.id, place: first + at });
      }
    }
    for (let request = wanted(); request && request.address.task === test.id; request = wanted()) {
      const task = tasks[request.address.place - first];
      if (!task) break;
      await visit(task, options, request);
    }
    // The test goes on, perhaps to more benchmarks, and expects results. None is run for them, since it might hang.
    const [latency, throughput] = [statistics(1), statistics(1e3)];
    return tasks.map(({ name }) => ({ name, state: "completed", latency, throughput, period: 1, totalTime: 1 }));
  },
};
