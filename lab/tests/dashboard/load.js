// The dashboard of a `crowded` lab in which London is flooded. load.rs runs this.
import assert from "node:assert/strict";
import { test } from "node:test";
import { errors, marker, page, press, says } from "./page.js";

test("load is drawn against capacity, and a client's menu has a flood", async () => {
  await says("header", "lhr overloaded");
  await press("Load");
  await says('[data-gauge="lhr"]', /of 500 ✕ drops \d+/);
  await page.locator('[data-gauge="fra"] polyline.load[points*=" "]').waitFor({ state: "attached" });
  await marker("munich").click();
  await says("#panel", "edgelab fault flood munich 900");
  assert.deepEqual(errors, []);
});
