// What the dashboard says of a `world` lab is so. dashboard.rs runs this, and the last test takes the lab down.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { errors, marker, page, press, says, served, tabs } from "./page.js";

const { DASHBOARD_URL = "", EDGELAB = "edgelab" } = process.env;

/** @param {string[]} words */
const edgelab = (...words) => execFileSync(EDGELAB, words, { encoding: "utf8" });
/** @returns {string[]} */
const inForce = () => JSON.parse(edgelab("status", "--json"))[0].faults ?? [];
/** @param {string} words */
const card = (words) => page.locator("#panel .card.fault").filter({ hasText: `✕ ${words}` });
/** The newest in the timeline. @param {string} words */
const action = (words) => page.locator("#timeline tr.fault").filter({ hasText: `fault ${words}` }).first();
/** @param {string} words @param {string | RegExp} text */
const measured = (words, text) =>
  action(words)
    .filter({ hasText: text })
    .waitFor()
    .catch(async () => assert.fail(`${text} is not under ${words}:\n${await page.locator("#timeline").innerText()}`));

/** @param {string[]} faults */
async function type(...faults) {
  for (const words of faults) {
    await page.getByLabel("Any fault").fill(words);
    await page.keyboard.press("Enter");
  }
  await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
  await action(faults.at(-1)?.split(" ", 2).join(" ") ?? "").waitFor();
}

/** @param {string[]} targets */
async function restore(...targets) {
  await type(...targets.map((target) => `restore ${target}`));
  await says("header", "No faults");
  await Promise.all([served("dublin", "lhr"), served("auckland", "syd")]);
}

test("a search finds a city, with or without its accents", async () => {
  for (const [typed, found] of [
    ["São Paulo", "sao-paulo"],
    ["frankf", "fra PoP"],
    ["London", "lhr PoP in London"],
  ]) {
    await page.locator("#find").fill(typed);
    await page.keyboard.press("Enter");
    await says("#panel h2", found);
  }
});

test("the map previews who would move, and nothing is applied", async () => {
  await served("dublin", "lhr");
  await page.getByRole("button", { name: "edgelab fault withdraw lhr" }).hover();
  await says("#preview", /withdraw lhr: dublin would move from lhr to fra \(\d+ ms\)/);
  await page.locator('[data-preview="dublin fra"]').waitFor();
  await page.getByLabel("Any fault").fill("drain lhr-1");
  await says("#preview", "nobody would move");
  assert.deepEqual(inForce(), []);
});

test("each move is under the action that caused it", async () => {
  await Promise.all([served("dublin", "lhr"), served("auckland", "syd")]);
  await type("blackhole lhr", "withdraw syd");
  await measured("blackhole lhr", /Moved: dublin lhr → fra/);
  await measured("withdraw syd", /Moved: auckland syd → sin/);
  assert.doesNotMatch(await action("withdraw syd").innerText(), /dublin/);
  assert.doesNotMatch(await action("blackhole lhr").innerText(), /auckland/);
  await restore("lhr", "syd");
});

test("a double click on Drain is one drain, and Buckets then shows every server's share", async () => {
  await marker("lhr-1").click();
  await page.getByRole("button", { name: "edgelab fault drain lhr-1" }).dblclick({ delay: 200 });
  await card("drain lhr-1").waitFor();
  await press("Buckets");
  await says('[data-server="lhr-1"]', /serving00%/);
  await says('[data-server="lhr-3"]', /51250%/);
  const shapes = await page.locator(".buckets path").evaluateAll((all) => all.map((it) => it.getAttribute("d") ?? ""));
  assert.deepEqual(
    shapes.map((d) => d.split("M").length - 1),
    [512, 512],
  );
  assert.deepEqual(inForce(), ["drain lhr-1"]);
  await press("Faults");
});

test("a cut takes the place of a flap, and a card's Restore ends only its own fault", async () => {
  await marker("lhr").click();
  await type("flap lhr 2s", "cut lhr", "delay lhr 40ms");
  await card("delay lhr").waitFor();
  assert.equal(await card("flap").count(), 0);
  await card("cut lhr").getByRole("button", { name: "Restore" }).click();
  await card("cut lhr").waitFor({ state: "detached" });
  assert.deepEqual(inForce(), ["drain lhr-1", "delay lhr 40ms"]);
  await restore("lhr");
});

test("an outage that only a restore ends has its length", async () => {
  await type("blackhole warsaw:atlantic-fra");
  await measured("blackhole warsaw", "Service has not returned to warsaw");
  await restore("warsaw:atlantic-fra");
  await measured("blackhole warsaw", /(Longest outage|Most downtime): [\d.]+ s\b.*for warsaw(?!.*not returned)/);
});

test("loss is given as a share", async () => {
  await type("loss lhr 2%");
  await measured("loss lhr", /Worst loss: [\d.]+% of round trips, for/);
  await says('[data-client="dublin"]', /\d% loss/);
  await restore("lhr");
});

test("seven tabs are all live, also once the first has closed", async () => {
  const others = await Promise.all(Array.from({ length: 6 }, () => tabs.newPage()));
  for (const tab of others) await tab.goto(DASHBOARD_URL);
  /** @param {string} text */
  const allSay = (text) => Promise.all(others.map((tab) => tab.locator("header").filter({ hasText: text }).waitFor()));
  await type("prepend sin 1");
  await allSay("1 fault in force");
  await page.goto("about:blank");
  edgelab("fault", "restore", "sin");
  await allSay("No faults");
  await Promise.all(others.map((tab) => tab.close()));
  await page.goto(DASHBOARD_URL);
});

test("on a projector and on a phone, every control can be reached", async () => {
  edgelab("fault", "prepend", "lhr", "1");
  for (const viewport of [
    { width: 1024, height: 768 },
    { width: 360, height: 740 },
  ]) {
    await page.setViewportSize(viewport);
    await marker("lhr").click();
    await card("prepend lhr").waitFor();
    for (const control of await page.locator("body :is(button, input, .state)").all()) {
      await control.evaluate((element) => element.scrollIntoView({ block: "center" }));
      const isOnTop = await control.evaluate((element) => {
        const { left, right, top, bottom } = element.getBoundingClientRect();
        const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        return left >= 0 && right <= innerWidth && element.contains(found);
      });
      assert(isOnTop, `at ${viewport.width}: ${await control.evaluate((element) => element.outerHTML)}`);
    }
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  }
});

test("a wrong fault, and a lab that has gone, each get a sentence that says what to do", async () => {
  const box = page.getByLabel("Any fault");
  await box.fill("cutt lhr");
  await box.press("Enter");
  await says("#problem", /^There is no fault `cutt`.*Write a verb and a target/);
  edgelab("down");
  await says("#problem", /^Lab `world` has gone\. Once a lab is up .* run edgelab dashboard/);
  await box.fill("cut lhr");
  await box.press("Enter");
  await says("#problem", /^The (dashboard has stopped|lab did not answer)\. \w.* edgelab /);
  assert.deepEqual(errors, []);
});
