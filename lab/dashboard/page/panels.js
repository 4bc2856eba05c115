// The panels that only look: a router's routes, a PoP's buckets, and the deployments.
import { h } from "./dom.js";
import { count, percent } from "./figures.js";
import { hue } from "./lab.js";

/** @import {Buckets, Deployment, Route, Routes} from "./api.js" */
/** @import {Lab} from "./lab.js" */

/**
 * @param {Lab} lab
 * @param {Routes} answer
 */
export function routes(lab, { choices }) {
  if (choices.length === 0) return [h("p", { class: "card fault" }, `✕ It has no route to ${lab.world.address}.`)];
  return choices.flatMap(({ net, why, routes }) => [
    h("p", {}, h("b", {}, `${net}: `), why),
    ...routes.map((one) => route(lab, one)),
  ]);
}

/**
 * @param {Lab} lab
 * @param {Route} route
 */
function route({ world }, { from, best, shares, local_pref, as_path, med, communities, lost }) {
  const network = (/** @type {number} */ asn) => {
    const transit = world.transits.find((transit) => transit.asn === asn);
    return transit ? `${asn} (${transit.name})` : asn;
  };
  const facts = [
    local_pref !== null && `local preference ${local_pref}`,
    as_path.length > 0 && `AS path ${as_path.map(network).join(" ")}`,
    med !== null && `MED ${med}`,
    communities.length > 0 && `communities ${communities.join(" ")}`,
  ];
  const outcome = best ? "★ best" : shares ? "shares the flows by ECMP" : lost?.reason;
  return h(
    "div",
    { class: best || shares ? "card best" : "card" },
    h("p", {}, h("b", {}, `${from} `), outcome),
    h("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
  );
}

/** @param {Buckets} first */
export function buckets({ others = [], ...first }) {
  if (others.length === 0) return oneTable(first);
  return [first, ...others].flatMap((it) => [h("h3", {}, `For ${it.addresses.join(", ")}`), ...oneTable(it)]);
}

/** @param {Buckets} table */
function oneTable({ steering, settled, servers, buckets }) {
  const all = buckets.length;
  const rows = servers.map(({ name, live, serving, buckets, second_hop_buckets }, index) =>
    h(
      "tr",
      { key: name, "data-server": name, class: hue(index) },
      h("td", {}, h("span", { class: "pop-name" }, index + 1), ` ${name}`),
      h("td", { class: !(live && serving) && "bad" }, !live ? "✕ down" : serving ? "serving" : "✕ not serving"),
      h("td", { class: "number" }, buckets),
      h("td", { class: "number" }, buckets > 0 ? percent((100 * buckets) / all) : "0%"),
      h("td", { class: "number" }, second_hop_buckets),
    ),
  );
  const head = h(
    "tr",
    {},
    h("th", {}, "Server"),
    h("th", {}, "State"),
    h("th", { class: "number" }, "Owns"),
    h("th", { class: "number" }, "Share"),
    h("th", { class: "number" }, "Second hop"),
  );
  return [
    h("table", {}, h("thead", {}, head), h("tbody", {}, rows)),
    h(
      "p",
      { class: "quiet" },
      `Steering: ${steering}, ${settled ? "settled" : "changing"}. The owner of each of the ${count(all, "bucket")}:`,
    ),
    grid(buckets),
  ];
}

const COLUMNS = 64;

/** @param {Buckets["buckets"]} buckets */
function grid(buckets) {
  const cells = Map.groupBy(buckets.keys(), (index) => buckets[index].owner ?? -1);
  const square = (/** @type {number} */ index) => `M${index % COLUMNS} ${Math.floor(index / COLUMNS)}h.85v.85h-.85z`;
  const shapes = [...cells].map(([owner, own]) => h("path", { key: owner, class: hue(owner), d: own.map(square).join("") }));
  return h("svg", { class: "buckets", viewBox: `0 0 ${COLUMNS} ${buckets.length / COLUMNS}`, "aria-hidden": true }, shapes);
}

/** @param {Deployment[]} workers */
export function deployments(workers) {
  if (workers.length === 0)
    return [h("p", {}, "No Worker is deployed. Deploy one with ", h("code", {}, "edgelab deploy PATH"), ".")];
  return workers.map(({ name, version, action, time, url, routes, canary }) =>
    h(
      "div",
      { class: canary ? "card best" : "card" },
      h("p", {}, h("b", {}, name), ` version ${version}`, canary && h("b", {}, `, canary at ${canary}`)),
      h("p", { class: "quiet" }, `${action} at ${new Date(time * 1000).toLocaleTimeString()}`),
      h("code", {}, [url, ...routes].join(" ")),
    ),
  );
}
