// In vitest's main process: lists the benchmarks, and runs a file in a new worker whenever one is needed.
//
// A reporter is what a command line can add without touching the project's configuration. The main process
// stays for the whole run, since it only transforms sources; benchmarks run in its workers.

import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { failureOf, pending, receive, reply, setPending, takeList } from "./channel.mjs";
import { outline } from "./outline.mjs";

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** In the names that vitest gives to benchmarks, until version 5. */
let namesHaveFolders = true;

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
    namesHaveFolders = false;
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

/**
 * The names of the outermost tasks that are skipped.
 * @param {any} task
 * @param {string} name
 * @returns {string[]}
 */
function skippedIn(task, name) {
  if (task.mode === "skip" || task.result?.state === "skip") return [name];
  return (task.tasks ?? []).flatMap((/** @type {any} */ inner) => skippedIn(inner, `${name} > ${inner.name}`));
}

export default class Reporter {
  /** @param {any} vitest */
  onInit(vitest) {
    for (const config of new Set([vitest.config, ...vitest.projects.map((/** @type {any} */ { config }) => config)])) {
      if (config.browser?.enabled) throw new Error("bench-gate cannot drive a browser; use `format` for this case");
      configure(config);
    }
    for (const project of [vitest, ...vitest.projects]) {
      (project.vite ?? project.server).config.server.fs.allow.push(beside("."));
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
      reply(failureOf("failed", errors[0] ?? "vitest ended its file early"));
    } else if (request.ask === "outline") {
      reply(outline());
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
  const [benchmarks, leftOut] = [/** @type {object[]} */ ([]), /** @type {object[]} */ ([])];
  for (const [file, specification] of specifications.entries()) {
    const { files, errors } = await run(specification);
    const listed = takeList();
    const isEmpty = /^No test (suite )?found/.test(errors[0]?.message);
    const name = files[0]?.name ?? pathOf(specification);
    if (listed.length === 0 && errors.length > 0 && !isEmpty) {
      leftOut.push({ name, ...failureOf("cannot be loaded", errors[0]) });
    } else if (files[0] && !isEmpty) {
      leftOut.push(...skippedIn(files[0], namesHaveFolders ? name : basename(name)).map((name) => ({ name })));
    }
    benchmarks.push(...listed.map(({ name, ...address }) => ({ name, address: { file, ...address } })));
  }
  reply({ benchmarks, left_out: leftOut });
}
