// What each view shows. .ci/steps/dashboard runs this.

import assert from "node:assert/strict";
import { commitOf, EXCLUDED_NIGHT, HOSTILE, NIGHTS, STEP_NIGHT, TODAY, writeCrowdedSite } from "./fixture.js";
import { DECODE, folder, paints, savedPicture, section, sees, visit } from "./pages.js";

writeCrowdedSite(folder);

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
  await section(page, "Pull request").locator("tbody a").first().click();
  await sees(page, ".readout", /Pull request.*3\.3\ss.*3\.24\ss to 3\.38\ss.*regressed/);
  await paints(page, "proposal");
});

visit("a hostile name stays text", "site/index.html#view=metrics&device=gpu&q=onerror", async (page) => {
  await page.getByRole("link", { name: "onerror" }).click();
  await page.locator(".plot").waitFor();
  assert.equal(await page.locator("h1").textContent(), HOSTILE);
  assert.deepEqual(await page.evaluate(() => [document.images.length, "broken" in window]), [0, false]);
});

visit("sweeps have bars and lines", "site/index.html#view=sweeps&device=gpu&q=rmsnorm", async (page) => {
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
  await page.locator("[name=whole]").selectOption("step/total on gpu");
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

visit("the overview shows no mild row while it cuts worse ones", "crowded/index.html", async (page) => {
  const changes = section(page, "Recent steps");
  while (await changes.locator(".more").isVisible()) await changes.locator(".more").click();
  assert.doesNotMatch(await changes.locator("tbody").innerText(), /mild/);
  await sees(page, ".note", /\d+ milder ones/);
});

visit("a sweep opens on what was measured", "site/index.html#view=sweeps&device=gpu&q=tiled", async (page) => {
  await sees(page, "[name=sweep]", "gemv");
  const bars = section(page, "By variant");
  await bars.locator("[name='at.k']").selectOption("2");
  await sees(page, "[name='at.m']", "124 ✓");
  assert.equal(await page.locator(".plot").count(), 2);
  const ids = await page.locator("[id]").evaluateAll((all) => all.map(({ id }) => id));
  assert.equal(new Set(ids).size, ids.length);
});

visit("a series that only improved says so", "site/index.html#view=series&device=gpu&metric=cache/wall_time", (page) =>
  sees(page, ".tile", "it has only improved"),
);

visit("a rate that fell points down", "site/index.html#view=metrics&device=gpu&q=throughput", async (page) => {
  await sees(page, "td", /▼ [\d.]+% worse/);
  await page.getByRole("link", { name: "throughput" }).click();
  await sees(page, "td", /▼ [\d.]+% worsestep/);
});

visit("all devices share a chart", `site/index.html${DECODE}`, async (page) => {
  await page.getByLabel("Device", { exact: true }).selectOption("");
  await sees(page, ".legend", /gpu.*idle/);
  await paints(page, "hue-0", "hue-1");
});

visit("an unknown device is an error", "site/index.html#device=nope", async (page) => {
  await sees(page, "[role=alert]", /nope.*gpu idle/);
  assert.equal(await page.locator(".tile").count(), 0);
});

visit(
  "a phone counts a pull request's reds, lists them with their values, and dates them",
  "proposed/index.html",
  async (page) => {
    await page.getByRole("link", { name: "1 regressed" }).click();
    await sees(page, "[role=status]", /^1 metric$/);
    assert.match(await page.locator("tbody").innerText(), /engine\/decode.*2\.9\d*\ss.*regressed [\d.]+% worse/s);
    await page.locator("tbody a").click();
    await sees(page, ".readout", `Pull request${new Date(TODAY).toISOString().slice(0, 10)}`);
    await page.locator(".u-over").click({ position: { x: 2, y: 50 } });
    await page.locator(".plot").press("End");
    assert.ok(page.url().includes(`point=${TODAY / 1000}`), page.url());
  },
  { viewport: { width: 375, height: 700 } },
);
