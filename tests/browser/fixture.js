// Made-up history with one of everything that the dashboard shows, recorded by the real binary.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const HOSTILE = "</script><img onerror=window.broken=1 src=x>";
export const NIGHTS = 90;
export const STEP_NIGHT = 72;
export const EXCLUDED_NIGHT = 40;
export const DAY_MS = 86_400_000;
export const TODAY = Math.floor(Date.now() / DAY_MS) * DAY_MS;

/** @param {number} night */
export function commitOf(night) {
  return ((night + 1) * 2654435761).toString(16).repeat(5).slice(0, 40);
}

/** @param {string} folder @param {string[]} args */
export function gate(folder, ...args) {
  const env = { PATH: process.env.PATH, HOME: folder, BENCH_GATE_CLOCKS: "off", GITHUB_API_URL: "http://127.0.0.1:9" };
  return execFileSync(process.env.BENCH_GATE ?? "bench-gate", args, { cwd: folder, env, encoding: "utf8" });
}

let seed = 1;
/** @param {number} value @param {number} spread */
function jitter(value, spread = 0.012) {
  seed = (seed * 48271) % 2147483647;
  return value * (1 + spread * (seed / 2147483647 - 0.5));
}

/** @param {string} name @param {number} value @param {string} [parent] */
function time(name, value, parent) {
  return { name, value, unit: "s", better: "lower", parent, gated: !parent };
}

/** @param {string} name @param {Record<string, number>} parts @param {number} rest */
function whole(name, parts, rest) {
  const own = Object.entries(parts).map(([part, value]) => time(`${name}/${part}`, jitter(value), name));
  return [
    time(
      name,
      own.reduce((sum, { value }) => sum + value, rest),
    ),
    ...own,
  ];
}

function sweep() {
  return Object.entries({ llama_3_8b: 4096, "qwen2.5_7b": 3584, llama_3_70b: 8192 }).flatMap(([model, width]) =>
    [1, 16, 256, 4096].flatMap((tokens) =>
      Object.entries({ naive: 2.2, fused: 1 }).map(([variant, cost]) =>
        time(
          `rmsnorm/model=${model}/tokens=${tokens}/variant=${variant}/gpu_time`,
          jitter(3e-6 + cost * width * tokens * 1e-11, 0.03),
        ),
      ),
    ),
  );
}

/** As a schedule makes: each model calls its own shapes, so most combinations are not measured. */
function sparseSweep() {
  return ["k=1/m=1/n=8", "k=1/m=2/n=8", "k=2/m=4/n=1", "k=4/m=1/n=2"].flatMap((shape) =>
    ["naive", "tiled"].map((variant) => time(`gemv/${shape}/variant=${variant}/wall_time`, jitter(1e-3))),
  );
}

/** @param {string} device @param {number} night @param {number} daysAgo */
function results(device, night, daysAgo) {
  const spike = night === EXCLUDED_NIGHT ? 3 : 1;
  const metrics = [
    time("engine/load", jitter(0.9)),
    ...whole("engine/prefill", { attention: 0.2, ffn: 0.3 }, 0.01),
    ...whole("engine/decode", { attention: (night < STEP_NIGHT ? 1.1 : 1.4) * spike, ffn: 1.3, output: 0.2 }, 0.05),
    ...whole("step/total", { matmul: 9e-3, attention: 3e-3, rmsnorm: 4e-4, rope: 2e-4 }, 0),
    time("tokenizer/wall_time", jitter(0.02 * 1.004 ** Math.max(0, night - 50), 0.008)),
    time("network/wall_time", jitter(0.5, 0.5)),
    time(HOSTILE, jitter(night < STEP_NIGHT ? 1 : 1.06)),
    time("cache/wall_time", jitter(night < STEP_NIGHT ? 1 : 0.8)),
    { name: "server/throughput", value: jitter(night < STEP_NIGHT ? 100 : 95), unit: "1/s", better: "higher" },
    ...sweep(),
    ...sparseSweep(),
  ];
  return {
    schema: 1,
    device,
    commit: commitOf(night),
    time: new Date(TODAY - daysAgo * DAY_MS).toISOString(),
    fingerprint: { cpu: "test", cores: 8, gpu: "test", clocks: { gpu_mhz: 1830, cpu: "performance" } },
    environment: { driver: night < STEP_NIGHT ? "570.86" : "580.65" },
    metrics,
  };
}

/** Writes `site`, and `proposed` with a pull request on top, into a folder. @param {string} folder */
export function writeSites(folder) {
  mkdirSync(join(folder, "runs"));
  const write = (/** @type {string} */ name, /** @type {unknown} */ content) =>
    writeFileSync(join(folder, name), JSON.stringify(content));
  for (let night = 0; night < NIGHTS; night++) {
    write(`runs/gpu-${night}.json`, results("gpu", night, NIGHTS - night));
    if (night < 20) write(`runs/idle-${night}.json`, results("idle", night, 100 - night));
  }
  const proposal = results("gpu", NIGHTS, 0);
  const slowed = { ...time("engine/decode", 3.3), attempts: [3.24, 3.3, 3.38] };
  write("pr.json", { ...proposal, metrics: [...proposal.metrics.filter(({ name }) => name !== slowed.name), slowed] });

  const history = ["--history", "history"];
  gate(folder, "record", "runs", ...history);
  gate(
    folder,
    "history",
    "exclude",
    commitOf(EXCLUDED_NIGHT),
    "--reason",
    "the fan failed",
    "--device",
    "gpu",
    ...history,
  );
  const options = [...history, "--repository-url", "https://git.example.invalid/team/engine"];
  gate(folder, "dashboard", "--out", "site", ...options);
  gate(folder, "dashboard", "pr.json", "--out", "proposed", ...options);
}

/** Writes `crowded`, where one device has more slowdowns than the overview holds, all worse than the other's.
 * @param {string} folder */
export function writeCrowdedSite(folder) {
  mkdirSync(join(folder, "crowded-runs"));
  for (const [device, count, slowdown] of /** @type {const} */ ([
    ["bad", 400, 1.5],
    ["mild", 3, 1.1],
  ]))
    for (let night = 0; night < 30; night++) {
      const metrics = Array.from({ length: count }, (_, at) =>
        time(`case${at}/time`, jitter(night < 22 ? 1 : slowdown)),
      );
      const run = { ...results(device, night, 30 - night), metrics };
      writeFileSync(join(folder, "crowded-runs", `${device}-${night}.json`), JSON.stringify(run));
    }
  gate(folder, "record", "crowded-runs", "--history", "crowded-history");
  gate(folder, "dashboard", "--out", "crowded", "--history", "crowded-history");
}
