// Vitest 1 to 4: stands in for the runner that hands a file's benchmarks to tinybench.

import { NodeBenchmarkRunner } from "vitest/runners";
import { getBenchFn, getBenchOptions } from "vitest/suite";
import { addToList } from "./channel.mjs";
import { isListing, visit, wanted } from "./turns.mjs";

/**
 * Those that are not skipped, in the order of vitest's report.
 * @param {any} suite
 * @param {string} prefix
 * @returns {{ name: string, task: any }[]}
 */
function benchmarksIn(suite, prefix) {
  /** @type {any[]} */
  const tasks = suite.tasks.filter((/** @type {any} */ { mode }) => mode === "run" || mode === "queued");
  const own = tasks.filter((task) => task.meta?.benchmark).map((task) => ({ name: `${prefix} > ${task.name}`, task }));
  const inner = tasks.filter((task) => task.type === "suite");
  return [...own, ...inner.flatMap((task) => benchmarksIn(task, `${prefix} > ${task.name}`))];
}

export default class Runner extends NodeBenchmarkRunner {
  /** @param {any} file */
  async runSuite(file) {
    const benchmarks = benchmarksIn(file, file.name);
    if (isListing) {
      for (const { name, task } of benchmarks) addToList({ name, task: task.id, place: 0 });
      return;
    }
    const { Bench, Task } = await this.importTinybench();
    for (let request = wanted(); request; request = wanted()) {
      const { address } = request;
      const task = benchmarks.find(({ task }) => task.id === address.task)?.task;
      if (!task) throw new Error("it is not defined every time that its file is loaded");
      const options = getBenchOptions(task);
      await visit(new Task(new Bench(options), task.name, getBenchFn(task)), options, request);
    }
  }
}
