// The dashboard in headless Chromium, opened from disk. .ci/steps/dashboard runs this.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { commitOf, EXCLUDED_NIGHT, HOSTILE, NIGHTS, STEP_NIGHT, writeSites } from "./fixture.js";

/** @typedef {import("playwright-core").Page} Page */

const DECODE = "#view=series&device=gpu&metric=engine%2Fdecode";
const folder = mkdtempSync(join(tmpdir(), "dashboard-"));
writeSites(folder);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** A test of one page, which also fails on any console error and any request that leaves the folder.
 * @param {string} name @param {string} path @param {(page: Page, requests: string[]) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} options */
function visit(name, path, body, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ offline: true, ...options });
    page.setDefaultTimeout(120_000);
    /** @type {[string[], string[]]} */
    const [errors, requests] = [[], []];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("request", (request) => requests.push(request.url()));
    const root = pathToFileURL(folder).href;
    await page.goto(`${root}/${path}`);
    await page.locator("h1").waitFor();
    await body(page, requests);
    assert.deepEqual([...errors, ...requests.filter((url) => !url.startsWith(root))], []);
    await page.close();
  });
}

/** @param {Page} page @param {string} selector @param {string | RegExp} text */
function sees(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/** @param {Page} page @param {string} heading */
function section(page, heading) {
  return page.locator("section", { has: page.getByRole("heading", { name: heading }) });
}

/** Waits until the last chart has some pixels of each of the theme's colours, so that a blank one fails.
 * @param {Page} page @param {string[]} names */
function paints(page, ...names) {
  return page.waitForFunction((names) => {
    const canvas = /** @type {HTMLCanvasElement} */ ([...document.querySelectorAll(".plot canvas")].at(-1));
    const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(image?.data.buffer ?? new ArrayBuffer(0));
    return names.every((name) => {
      const [, red, green, blue] =
        getComputedStyle(canvas)
          .getPropertyValue(`--${name}`)
          .match(/#(..)(..)(..)/) ?? [];
      const wanted = Number.parseInt(`ff${blue}${green}${red}`, 16);
      return pixels.filter((pixel) => pixel === wanted).length > 15;
    });
  }, names);
}

/** @param {Page} page @param {number} index */
async function savedPicture(page, index) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Save picture").nth(index).click(),
  ]);
  const picture = readFileSync(await download.path());
  assert.equal(picture.toString("latin1", 1, 4), "PNG");
  assert.ok(picture.length > 8000, "a blank picture is smaller");
}

visit("the overview is drawn from one file", "site/index.html", async (page, requests) => {
  const changes = await section(page, "Recent steps").locator("tbody").innerText();
  assert.match(changes, /tokenizer\/wall_time[^/]*drift.*engine\/decode[^/]*step.*<img/s);
  assert.match(await section(page, "Too noisy").innerText(), /network\/wall_time/);
  assert.match(await section(page, "Devices").innerText(), /idle.*Stale.*gpu.*Current/s);
  assert.deepEqual(
    requests.flatMap((url) => url.match(/data\/\w+/) ?? []),
    ["data/overview"],
  );
  await page.getByLabel("engine on gpu: Worse").click();
  await sees(page, "[role=status]", /^8 metrics/);
});

visit("search, open a series and go back, by keyboard", "site/index.html", async (page) => {
  await page.getByLabel("Device", { exact: true }).selectOption("gpu");
  await page.locator("h1").click();
  await page.keyboard.type("/eng*decode");
  await sees(page, "[role=status]", /^4 metrics/);
  await page.locator("main[aria-busy=false]").waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await sees(page, "h1", "engine/decode");
  await page.goBack();
  await page.reload();
  await sees(page, "[role=status]", /^4 metrics/);
  assert.equal(await page.getByLabel("Search metrics").inputValue(), "eng*decode");
});

visit("hovering gives the commit, clocks and driver", `site/index.html${DECODE}`, async (page) => {
  await paints(page, "accent", "baseline", "bad");
  await sees(page, ".readout", "580.65");
  await page.locator(".u-over").hover({ position: { x: 2, y: 50 } });
  await sees(page, ".readout", /GPU 1830 MHz.*570\.86/);
  const link = await page.locator(".readout a").getAttribute("href");
  assert.equal(link, `https://git.example.invalid/team/engine/commit/${commitOf(0)}`);
  const steps = await section(page, "Steps and drifts").innerText();
  assert.ok(steps.includes(`${commitOf(STEP_NIGHT - 1).slice(0, 9)} → ${commitOf(STEP_NIGHT).slice(0, 9)}`), steps);
  assert.ok(steps.includes(`held in ${NIGHTS - STEP_NIGHT} of ${NIGHTS - STEP_NIGHT} runs`), steps);
  await page.locator(".plot").press("Home");
  for (let night = 0; night < EXCLUDED_NIGHT; night++) await page.keyboard.press("ArrowRight");
  await sees(page, ".readout", "the fan failed");
  await savedPicture(page, 0);
});

visit("zoom is kept in the address", `site/index.html${DECODE}`, async (page) => {
  const over = page.locator(".u-over");
  await over.dragTo(over, { sourcePosition: { x: 500, y: 50 }, targetPosition: { x: 700, y: 50 }, steps: 4 });
  await page.waitForURL(/from=\d+&to=\d+/);
  await page.reload();
  await over.hover({ position: { x: 2, y: 50 } });
  await sees(page, ".readout", "570.86");
  assert.ok(!(await page.locator(".readout").innerText()).includes(commitOf(0).slice(0, 9)));
});

visit("a zoom wider than the history is cut to it", `site/index.html${DECODE}&from=0&to=4000000000`, async (page) => {
  await page.locator(".u-over").hover({ position: { x: 500, y: 50 } });
  await sees(page, ".readout", "570.86");
  assert.ok(!(await page.locator(".readout").innerText()).includes(commitOf(0).slice(0, 9)));
  await section(page, "On other devices").getByRole("link", { name: "idle" }).click();
  await sees(page, ".subtitle", "on idle");
});

visit("a pull request stands on top", "proposed/index.html", async (page) => {
  await section(page, "Pull request").getByRole("link").first().click();
  await sees(page, ".readout", /Pull request.*3\.3\ss.*3\.24\ss to 3\.38\ss.*regressed/);
  await paints(page, "proposal");
});

visit("a hostile name stays text", "site/index.html#view=metrics&device=gpu&q=onerror", async (page) => {
  await page.getByRole("link", { name: "onerror" }).click();
  await page.locator(".plot").waitFor();
  assert.equal(await page.locator("h1").textContent(), HOSTILE);
  assert.deepEqual(await page.evaluate(() => [document.images.length, "broken" in window]), [0, false]);
});

visit("sweeps have bars and lines", "site/index.html#view=sweeps&device=gpu", async (page) => {
  const bars = section(page, "By model and variant");
  assert.match(await bars.locator(".readout").innerText(), /qwen2\.5_7b.*fused\s+1\d\d.*naive\s+3\d\d/s);
  await bars.getByRole("combobox", { name: "tokens" }).selectOption("1");
  await sees(page, ".readout", /qwen2\.5_7b.*fused3\./);
  assert.match(page.url(), /at\.tokens=1/);
  assert.match(await section(page, "By tokens and variant").locator(".readout").innerText(), /4096/);
  await paints(page, "hue-0", "hue-1");
  await savedPicture(page, 0);
  await savedPicture(page, 1);
});

visit("breakdowns stack phases and share out a rollup", "site/index.html#view=breakdowns&device=gpu", async (page) => {
  assert.match(await section(page, "Over time").locator(".legend").innerText(), /decode\s+load\s+prefill/);
  await paints(page, "hue-0", "hue-1", "hue-2");
  await page.locator("#choose-whole").selectOption("step/total on gpu");
  await sees(page, ".readout", /matmul.*71\.\d%/);
  await savedPicture(page, 0);
  await savedPicture(page, 1);
});

visit(
  "every view fits a phone, dark or light",
  "proposed/index.html",
  async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    for (const [address, title] of [
      [DECODE, "engine/decode"],
      ["#view=metrics", "Metrics"],
      ["#view=sweeps", "Sweeps"],
      ["#view=breakdowns", "Breakdowns"],
      ["#view=series&metric=none", "none"],
      ["#view=constructor", "Overview"],
    ]) {
      await page.evaluate((hash) => location.assign(hash), address);
      await sees(page, "h1", title);
      await page.waitForFunction(() => document.documentElement.scrollWidth <= 375);
    }
    await page.getByLabel("Switch between light and dark").click();
    assert.notEqual(await background(), dark);
  },
  { viewport: { width: 375, height: 700 }, colorScheme: "dark" },
);
