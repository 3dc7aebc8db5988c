// The reader keeps their place. .ci/steps/dashboard runs this.

import assert from "node:assert/strict";
import { commitOf, DAY_MS, NIGHTS, STEP_NIGHT, TODAY } from "./fixture.js";
import { DECODE, section, sees, visit } from "./pages.js";

/** @param {number} night */
function timeOf(night) {
  return (TODAY - (NIGHTS - night) * DAY_MS) / 1000;
}

visit("Back returns to the same rows, scroll and focus", "site/index.html#view=metrics", async (page) => {
  await page.getByText("Show more").click();
  const link = page.locator("tbody a").nth(70);
  await link.scrollIntoViewIfNeeded();
  const [name, scroll] = [await link.textContent(), await page.evaluate(() => scrollY)];
  await link.click();
  await page.locator(".plot").waitFor();
  await page.goBack();
  await page.locator("main[aria-busy=false] tbody a:focus").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 100);
  assert.deepEqual(await page.evaluate(() => [document.activeElement?.textContent, scrollY]), [name, scroll]);
});

visit(
  "keys start inside a zoom, and keep the address current",
  `site/index.html${DECODE}&from=${timeOf(10)}&to=${timeOf(20)}`,
  async (page) => {
    await sees(page, ".readout", commitOf(20).slice(0, 9));
    await page.locator(".plot").press("ArrowRight");
    await sees(page, ".readout", commitOf(21).slice(0, 9));
    assert.ok(page.url().endsWith(`from=${timeOf(11)}&to=${timeOf(21)}`), page.url());
    await page.locator(".plot").press("+");
    assert.ok(page.url().endsWith(`from=${timeOf(16)}&to=${timeOf(21)}`), page.url());
  },
);

visit("a series' device is no filter, and a chosen one lasts", `site/index.html${DECODE}`, async (page) => {
  const overview = page.getByRole("link", { name: "Overview" });
  assert.equal(await overview.getAttribute("href"), "#");
  await page.evaluate(() => location.assign("#view=metrics&device=idle"));
  await sees(page, "h1", "Metrics");
  await page.locator("tbody a").first().click();
  await page.locator(".plot").waitFor();
  assert.equal(await overview.getAttribute("href"), "#device=idle");
});

visit("Enter waits for the list", "site/index.html", async (page) => {
  // In one task, so that no data can arrive between the typing and the key.
  await page.getByLabel("Search metrics").evaluate((/** @type {HTMLInputElement} */ box) => {
    box.value = "network";
    box.dispatchEvent(new Event("input"));
    box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  });
  await page.locator(".plot").waitFor();
  assert.equal(await page.locator("h1").textContent(), "network/wall_time");
});

visit(
  "a step's date brings the chart into view, with its run held",
  `site/index.html${DECODE}`,
  async (page) => {
    await page.locator("footer").scrollIntoViewIfNeeded();
    await section(page, "Steps and drifts").locator("tbody a").first().click();
    await page.locator(".held").waitFor();
    await sees(page, ".readout", commitOf(STEP_NIGHT).slice(0, 9));
    assert.ok(((await page.locator(".plot").boundingBox())?.y ?? -1) >= 0);
    await page.locator(".plot").press("Escape");
    await page.locator(".held").waitFor({ state: "hidden" });
    assert.doesNotMatch(page.url(), /point=/);
  },
  { viewport: { width: 1000, height: 520 } },
);
