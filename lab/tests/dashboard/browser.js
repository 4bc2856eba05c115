// Uses the dashboard in headless Chromium. dashboard.rs runs this on a `tiny` lab that has no fault in force,
// and names the page in DASHBOARD_URL and the program in EDGELAB.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { errors, marker, origins, page, press, says, served } from "./page.js";

const { DASHBOARD_URL = "", EDGELAB = "edgelab" } = process.env;

const restored = () => says("header", "No faults");

test("the map shows each client's path, PoP and latency", async () => {
  await served("paris", "lhr");
  await served("boston", "iad");
  await page.locator('[data-path="paris atlantic-lhr lhr"]').waitFor({ state: "attached" });
  await says(".label", /^paris ?→ lhr [\d.]+ ms$/);
});

test("the panels show routes, buckets and deployments", async () => {
  await marker("atlantic-lhr").click();
  await press("Routes");
  await says("#panel", "lhr wins. The next best, atlantic-iad");
  await says("#panel .command", "routes atlantic-lhr");
  await marker("lhr").click();
  await press("Buckets");
  await says('[data-server="lhr-3"]', /serving[1-9]/);
  await press("Deployments");
  await says("#panel", /No Worker is deployed|version \d/);
});

test("clicks break a PoP, the catchment moves, and the outage is measured", async () => {
  await marker("lhr").click();
  await page.getByRole("button", { name: "edgelab fault blackhole lhr" }).click();
  await served("paris", "iad");
  await page.locator('[data-path="paris atlantic-lhr atlantic-iad iad"]').waitFor({ state: "attached" });
  await says("#timeline tr", /edgelab .*fault blackhole lhr.*Longest outage: [\d.]+ m?s, for paris/);
  await says("#timeline tr", "bfd-down");
  await says(".label", "blackhole");
  await marker("lhr").dblclick();
  await restored();
});

test("the keyboard alone breaks and restores a link, and updates leave its focus be", async () => {
  await page.keyboard.press("Escape");
  await page.keyboard.press("/");
  await page.keyboard.type("lhr:atlantic-lhr\n");
  await says("button:focus", "edgelab fault blackhole lhr:atlantic-lhr");
  await page.keyboard.press("Enter");
  await says('button:focus', "edgelab fault restore lhr:atlantic-lhr");
  assert.equal(await marker("lhr:atlantic-lhr").locator(".cross").count(), 1);
  await page.keyboard.press("Enter");
  await restored();

  await page.keyboard.press("Escape");
  await page.keyboard.press("Tab");
  await page.locator('[data-name="lhr"]:focus').waitFor();
  await page.keyboard.press("Enter");
  await says("button:focus", "edgelab fault blackhole lhr");
});

test("a fault from the command line shows, and a double click on its server ends it", async () => {
  execFileSync(EDGELAB, ["fault", "drain", "lhr-2"]);
  await page.getByRole("button", { name: "Server lhr-2, drain lhr-2" }).dblclick();
  await says("#timeline", "fault restore lhr-2");
  await restored();
});

test("bad words are refused, and stay text", async () => {
  await page.getByLabel("Any fault").fill("cut <i>nowhere</i>");
  await page.keyboard.press("Enter");
  await says("#problem", "<i>nowhere</i>");
  assert.equal(await page.locator("i").count(), 0);
});

test("the lab ends as it began, with no error and no outside asset", async () => {
  await served("paris", "lhr");
  assert.deepEqual(errors, []);
  assert.deepEqual([...origins], [new URL(DASHBOARD_URL).origin]);
});

test("the layout holds in a crowd and across the date line", async () => {
  const { arc, bounds, label, spread } = await import("../../dashboard/page/layout.js");
  const frame = { x: 450, y: 250, width: 900, height: 500 };
  const boxes = spread(
    Array.from({ length: 50 }, (_, n) => ({ x: 400 + 20 * (n % 7), y: 200 + 9 * (n % 5), width: 28, height: 16 })),
  );
  for (const box of boxes.slice()) label(box, { width: 90, height: 16 }, boxes, frame);
  assert(boxes.length > 50, "some labels find room");
  for (const [index, a] of boxes.entries()) {
    for (const b of boxes.slice(index + 1)) {
      assert(Math.abs(a.x - b.x) >= (a.width + b.width) / 2 || Math.abs(a.y - b.y) >= (a.height + b.height) / 2);
    }
  }
  const [sydney, seattle] = [
    { x: 150, y: 0 },
    { x: -120, y: 0 },
  ];
  assert.equal(arc(sydney, seattle, 360).path, "M150.0 0.0q45.0 -9.0 90.0 0.0M-210.0 0.0q45.0 -9.0 90.0 0.0");
  assert.deepEqual(bounds([sydney, seattle]), { x: 195, y: 0, width: 90, height: 0 });
});
