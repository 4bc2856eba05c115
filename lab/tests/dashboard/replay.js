// The replay of a run in which `lhr` is blackholed at 1 s, in the second of two variants. dashboard.rs runs this.
import assert from "node:assert/strict";
import { test } from "node:test";
import { errors, marker, page, press, says, served } from "./page.js";

test("the slider moves through a trial, forwards and back", async () => {
  await says("header", "Replay of a virtual run");
  await page.getByLabel("Trial").selectOption("silent, trial 1");
  await page.waitForURL(/trial=3/);
  await served("paris", "lhr");
  await page.getByLabel("Time", { exact: true }).fill("1050");
  await says('[data-client="paris"]', "no answer");
  await page.getByLabel("Time", { exact: true }).fill("1900");
  await page.locator('[data-path="paris atlantic-lhr atlantic-iad iad"]').waitFor({ state: "attached" });
  await says("#timeline", /blackhole lhr.*Moved: paris lhr → iad.*Longest outage.*bfd-down/);
  await marker("lhr").dblclick();
  assert.equal(await page.locator(".action").count(), 0);
  await page.getByLabel("Time", { exact: true }).fill("500");
  await says("header", "No faults");
  assert.doesNotMatch(await page.locator("#timeline").innerText(), /bfd-down/);
  await press("Play");
  await served("paris", "iad");
  assert.deepEqual(errors, []);
});
