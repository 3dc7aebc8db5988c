// Opens the dashboard from disk in headless Chromium, and looks at it.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { writeSites } from "./fixture.js";

/** @typedef {import("playwright-core").Page} Page */

export const DECODE = "#view=series&device=gpu&metric=engine%2Fdecode";
export const folder = mkdtempSync(join(tmpdir(), "dashboard-"));
writeSites(folder);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** A test of one page, which also fails on any console error and any request that leaves the folder.
 * @param {string} name @param {string} path @param {(page: Page, requests: string[]) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} options */
export function visit(name, path, body, options = {}) {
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
export function sees(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/** @param {Page} page @param {string} heading */
export function section(page, heading) {
  return page.locator("section", { has: page.getByRole("heading", { name: heading }) });
}

/** Waits until the last chart has some pixels of each of the theme's colours, so that a blank one fails.
 * @param {Page} page @param {string[]} names */
export function paints(page, ...names) {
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
export async function savedPicture(page, index) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Save picture").nth(index).click(),
  ]);
  const picture = readFileSync(await download.path());
  assert.equal(picture.toString("latin1", 1, 4), "PNG");
  assert.ok(picture.length > 8000, "a blank picture is smaller");
}
