// The table of clients: who answers each, how fast, and what the last action cost it.
import { h } from "./dom.js";
import { duration, percent } from "./figures.js";
import { HISTORY_MS } from "./lab.js";

/** @import {Action, Client, Outage} from "./api.js" */
/** @import {Lab} from "./lab.js" */
/** @import {Page} from "./main.js" */

const [WIDTH, HEIGHT] = [120, 16];

/** @param {Page} page */
export function clients(page) {
  const action = page.lab.actions.at(-1);
  const outage = (/** @type {Client} */ { name }) => page.lab.noticed(name);
  // In a large lab few rows are in view, so those with news come first.
  const news = (/** @type {Client} */ client) => Number(Boolean(outage(client)));
  const rows = page.lab.clients
    .toSorted((a, b) => news(b) - news(a))
    .map((client) => row(page, client, action, outage(client)));
  const head = h(
    "tr",
    {},
    h("th", {}, "Client"),
    h("th", {}, "PoP"),
    h("th", { class: "number" }, "Round trip"),
    h("th", {}, `Last ${HISTORY_MS / 1000} s`),
    h(
      "th",
      { title: `Of the last action that the client noticed, from a probe every ${duration(page.lab.world.probe_every_ms)}` },
      "Impact",
    ),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows));
}

/**
 * @param {Page} page
 * @param {Client} client
 * @param {Action | undefined} action
 * @param {Outage | undefined} outage
 */
function row({ lab, selected, select }, client, action, outage) {
  const { name, pop, rtt_ms } = client;
  const left = lab.left(client);
  const quiet = action?.state === "measured" ? "none" : action?.state === "measuring" ? "…" : "";
  return h(
    "tr",
    {
      key: name,
      "data-client": name,
      "data-pop": pop,
      class: `${lab.hue(pop)} ${!pop ? "lost" : name === selected ? "chosen" : ""}`,
    },
    h("td", {}, h("button", { class: "name", onclick: () => select(name) }, name)),
    h(
      "td",
      {},
      pop ? h("span", { class: "pop-name" }, pop) : h("span", { class: "bad" }, "✕ no answer"),
      pop && left && h("span", { class: "quiet" }, ` was ${left}`),
    ),
    h("td", { class: "number" }, pop && rtt_ms !== null && duration(rtt_ms)),
    h("td", {}, chart(lab, name)),
    h("td", { class: outage?.lost ? "bad" : "quiet" }, outage?.lost ? outageText(outage) : quiet),
  );
}

/** @param {Outage} outage */
function outageText({ impact, outage_ms, downtime_ms, gaps, loss_percent }) {
  if (impact === "loss") return `${percent(loss_percent)} loss`;
  if (impact === "intermittent") return `${duration(downtime_ms)} in ${gaps} gaps`;
  return outage_ms === null ? "not over" : duration(outage_ms);
}

/**
 * Round trips from zero upwards, with an upright stroke wherever nothing answered.
 * @param {Lab} lab
 * @param {string} name
 */
function chart(lab, name) {
  const samples = lab.history.get(name) ?? [];
  const top = 1.3 * Math.max(1, ...samples.map(({ rtt }) => rtt ?? 0));
  let [line, gaps, pen] = ["", "", "M"];
  for (const { at, rtt } of samples) {
    const x = (WIDTH * (1 - (lab.now - at) / HISTORY_MS)).toFixed(1);
    if (rtt === null) gaps += `M${x} 0v${HEIGHT}`;
    else line += `${pen}${x} ${((HEIGHT - 1) * (1 - rtt / top)).toFixed(1)}`;
    pen = rtt === null ? "M" : "L";
  }
  const attributes = {
    class: "spark",
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  return h("svg", attributes, h("path", { d: line }), h("path", { class: "gap", d: gaps }));
}
