// Opens the dashboard that DASHBOARD_URL names in headless Chromium, for the tests beside this file.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { after } from "node:test";
import { chromium } from "playwright-core";

const { DASHBOARD_URL = "", PATH = "" } = process.env;
const executablePath = PATH.split(":")
  .map((folder) => `${folder}/chromium`)
  .find(existsSync);
assert(executablePath, "chromium is not on PATH; scripts/setup test installs it");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
after(() => browser.close());
export const tabs = await browser.newContext({ viewport: { width: 1280, height: 720 } });
export const page = await tabs.newPage();
/** @type {string[]} */
export const errors = [];
/** @type {Set<string>} */
export const origins = new Set();
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => /Content Security Policy/i.test(message.text()) && errors.push(message.text()));
page.on("request", (request) => origins.add(new URL(request.url()).origin));
await page.goto(DASHBOARD_URL);

/** @param {string} name */
export const marker = (name) => page.locator(`#network [data-name="${name}"]`);
/** @param {string} part @param {string | RegExp} text */
export const says = (part, text) => page.locator(part).filter({ hasText: text }).first().waitFor();
/** @param {string} client @param {string} pop */
export const served = (client, pop) => page.locator(`[data-client="${client}"][data-pop="${pop}"]`).waitFor();
/** @param {string} name */
export const press = (name) => page.getByRole("button", { name, exact: true }).click();
