// Times a turn, with and without the time for which another program took the core.

import { existsSync, openSync, readSync } from "node:fs";

// Of a turn. Whatever it waits for longer may itself have been kept from a core, and we cannot see for how long.
const MOST_WAITING = 0.05;
const SCHEDULE = "/proc/thread-self/schedstat";

// A benchmark may fake it.
const resourceUsage = process.resourceUsage;
const descriptor = existsSync(SCHEDULE) ? openSync(SCHEDULE, "r") : undefined;
const buffer = Buffer.alloc(96);

/** In milliseconds. Asking for the process's usage brings the thread's up to date. */
function mark() {
  const usage = resourceUsage();
  const length = descriptor === undefined ? 0 : readSync(descriptor, buffer, 0, buffer.length, 0);
  const [ran = 0, queued = 0] = buffer.toString("latin1", 0, length).split(" ").map(Number);
  return { usage, used: (usage.userCPUTime + usage.systemCPUTime) / 1e3, ran: ran / 1e6, queued: queued / 1e6 };
}

/**
 * @param {() => Promise<number>} timed Gives its own milliseconds.
 * @param {number} calls
 */
export async function stopwatch(timed, calls) {
  const before = mark();
  const elapsed = await timed();
  const after = mark();
  // Only Linux says that reliably.
  const slept =
    process.platform !== "linux" || after.usage.voluntaryContextSwitches > before.usage.voluntaryContextSwitches;
  let [taken, waited] = [0, 0];
  if (slept) {
    const away = Math.max(0, elapsed - (after.ran - before.ran));
    taken = Math.min(away, after.queued - before.queued);
    waited = away - taken;
  } else if (after.usage.involuntaryContextSwitches > before.usage.involuntaryContextSwitches) {
    taken = Math.max(0, elapsed - (after.used - before.used));
  }
  const own = elapsed - taken;
  const undisturbed = waited <= MOST_WAITING * own ? own / calls / 1e3 : null;
  return { seconds: elapsed / calls / 1e3, undisturbed, slept };
}
