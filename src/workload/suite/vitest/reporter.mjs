// In vitest's main process: lists the benchmarks, and runs a file in a new worker whenever one is needed.
//
// A reporter is what a command line can add without touching the project's configuration. The main process
// stays for the whole run, since it only transforms sources; benchmarks run in its workers.

import { fileURLToPath } from "node:url";
import { pending, receive, reply, replyWithFailure, setPending, takeList } from "./channel.mjs";

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** @param {any} config A project's. */
function configure(config) {
  Object.assign(config, { pool: "forks", isolate: true, bail: 0, retry: 0, testTimeout: 0 });
  if (config.benchmark?.enabled === undefined) {
    config.poolOptions = {
      ...config.poolOptions,
      forks: { ...config.poolOptions?.forks, isolate: true, singleFork: false },
    };
    config.runner = beside("runner.mjs");
  } else {
    config.benchmark.provider = beside("provider.mjs");
    config.setupFiles = [beside("skip.mjs"), ...config.setupFiles];
  }
}

/** @param {any} specification Before vitest 3, a pair of project and path. */
const pathOf = (specification) => specification.moduleId ?? specification[1];

/**
 * @param {any} task
 * @returns {any[]}
 */
const errorsIn = (task) => [...(task.result?.errors ?? []), ...(task.tasks ?? []).flatMap(errorsIn)];

export default class Reporter {
  /** @param {any} vitest */
  onInit(vitest) {
    for (const config of new Set([vitest.config, ...vitest.projects.map((/** @type {any} */ { config }) => config)])) {
      if (config.browser?.enabled) throw new Error("bench-gate cannot drive a browser; use `format` for this case");
      configure(config);
    }
    // Partial results must not replace the project's own reports.
    vitest.reporters = [this];
    const runFiles = vitest.runFiles.bind(vitest);
    /** @param {any} specification */
    const run = async (specification) => {
      await runFiles([specification], false);
      const files = vitest.state.getFiles([pathOf(specification)]);
      return { files, errors: [...vitest.state.getUnhandledErrors(), ...files.flatMap(errorsIn)] };
    };
    vitest.runFiles = async (/** @type {any[]} */ specifications) => {
      const byPath = (/** @type {any} */ one, /** @type {any} */ other) =>
        Buffer.compare(Buffer.from(pathOf(one)), Buffer.from(pathOf(other)));
      await serve([...specifications].sort(byPath), run);
      process.exitCode = 0;
      return { testModules: [], unhandledErrors: [] };
    };
  }
}

/** @typedef {(specification: any) => Promise<{ files: any[], errors: any[] }>} Run */

/**
 * @param {any[]} specifications
 * @param {Run} run
 */
async function serve(specifications, run) {
  for (let request = receive(); request.ask !== "quit"; ) {
    setPending({ request, isFromWorker: false });
    if (request.ask === "enter") {
      const { errors } = await run(specifications[request.address.file]);
      const next = pending();
      if (next?.isFromWorker) {
        request = next.request;
        continue;
      }
      replyWithFailure("failed", errors[0] ?? "vitest ended its file early");
    } else {
      await list(specifications, run);
    }
    request = receive();
  }
}

/**
 * @param {any[]} specifications
 * @param {Run} run
 */
async function list(specifications, run) {
  const benchmarks = [];
  for (const [file, specification] of specifications.entries()) {
    const { files, errors } = await run(specification);
    const listed = takeList();
    const isEmpty = /^No test (suite )?found/.test(errors[0]?.message);
    if (listed.length === 0 && errors.length > 0 && !isEmpty) {
      return replyWithFailure(`cannot load ${files[0]?.name ?? pathOf(specification)}`, errors[0]);
    }
    benchmarks.push(...listed.map(({ name, ...address }) => ({ name, address: { file, ...address } })));
  }
  reply({ benchmarks });
}
