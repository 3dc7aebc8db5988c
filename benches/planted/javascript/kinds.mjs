// Ten functions, each of which gets slower in its own way when PLANTED names it.
import { execFileSync } from "node:child_process";
import { pbkdf2, pbkdf2Sync } from "node:crypto";
import { openSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { PLANTED } from "./planted.mjs";

// Steps that take about 0.1 ms.
const UNIT = 65_000;
// A call that is long beside a timer, which counts whole milliseconds.
const LONG = 40 * UNIT;
const PAUSE_MS = 2;
const RECORD = Buffer.alloc(4096);

let digest = 1;
let lateCalls = 0;
let growthCalls = 0;
/** @type {number | undefined} */
let log;
/** @type {number[]} */
const journal = [];

/** @type {(hash: number, value: number) => number} */
const mix = (hash, value) => ((hash ^ (hash >> 7) ^ value) * 31) & 0xffff;

/** @param {number} steps */
function work(steps) {
  let hash = digest & 0xffff;
  for (let step = 0; step < steps; step++) hash = mix(hash, step);
  digest = hash;
}

export function steady() {
  work(PLANTED === "steady" ? (UNIT * 14) / 10 : UNIT);
}

export function stall() {
  work(UNIT);
  if (PLANTED === "stall" && Math.random() < 1 / 1000) work(500 * UNIT);
}

export function late() {
  work(UNIT);
  if (PLANTED === "late" && ++lateCalls > 2500) work((UNIT * 8) / 10);
}

export async function sleep() {
  work(LONG);
  if (PLANTED === "sleep") await setTimeout(PAUSE_MS);
}

function openLog() {
  const path = join(tmpdir(), `planted-${process.pid}`);
  const file = openSync(path, "wx");
  unlinkSync(path);
  return file;
}

/** A record is written in small pieces instead of at once. */
export function io() {
  log ??= openLog();
  const piece = PLANTED === "io" ? 64 : RECORD.length;
  work(UNIT);
  for (let at = 0; at < RECORD.length; at += piece) writeSync(log, RECORD, at, piece, at);
}

/** Another task keeps the lock while it waits. With one thread, a lock is a promise of its release. */
export async function lock() {
  const flushed = setTimeout(PAUSE_MS);
  const released = PLANTED === "lock" ? flushed : Promise.resolve();
  await released;
  work(LONG);
  await flushed;
}

export async function parallel() {
  const derive = PLANTED === "parallel" ? pbkdf2Sync : promisify(pbkdf2);
  const share = derive("word", "salt", 5600, 64, "sha512");
  pbkdf2Sync("word", "salt", 8000, 64, "sha512");
  await share;
}

export function garbage() {
  work(UNIT);
  const rows = [];
  if (PLANTED === "garbage") for (let index = 0; index < 3500; index++) rows.push({ index, cells: [index, digest] });
  return rows;
}

/** A journal that every call reads is no longer emptied. */
export function growth() {
  if (PLANTED !== "growth" && ++growthCalls % 16 === 0) journal.length = 0;
  journal.push(1, 2, 3, 4, 5, 6);
  digest = journal.reduce(mix, 1);
  work(UNIT);
}

export function subprocess() {
  work(LONG);
  if (PLANTED === "subprocess") execFileSync("true", { stdio: "ignore" });
}
