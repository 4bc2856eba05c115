// The panel of load against capacity: a chart for each PoP, and for each uplink that has a capacity.
import { h } from "./dom.js";
import { amount } from "./figures.js";
import { HISTORY_MS } from "./lab.js";

/** @import {Level} from "./api.js" */
/** @import {Lab} from "./lab.js" */

const [WIDTH, HEIGHT] = [300, 40];
/** Of more than this, those that drop most and then carry most are shown. */
const SHOWN = 24;

/** @param {Lab} lab */
export function load(lab) {
  const { levels } = lab;
  const ranked = levels.length > SHOWN ? levels.toSorted((a, b) => b.dropped - a.dropped || b.load - a.load) : levels;
  const about =
    levels.length > 0
      ? `The last ${HISTORY_MS / 1000} s. The dashed line is the capacity.`
      : "No load is measured. Clients send their demand once a PoP in the topology has a capacity.";
  return [
    h("h2", {}, "Load"),
    h("p", { class: "quiet" }, about),
    ...ranked.slice(0, SHOWN).map((level) => gauge(lab, level)),
  ];
}

/**
 * @param {Lab} lab
 * @param {Level} level
 */
function gauge(lab, { name, load, capacity, dropped, shedding }) {
  return h(
    "div",
    { key: name, class: lab.hue(name.split(":")[0]), "data-gauge": name },
    h("b", {}, name),
    ` ${amount(load)}${capacity === null ? "" : ` of ${amount(capacity)}`}`,
    dropped > 0 && h("span", { class: "bad" }, ` ✕ drops ${amount(dropped)}`),
    shedding && h("span", { class: "bad" }, " shedding"),
    chart(lab, name),
  );
}

/**
 * @param {Lab} lab
 * @param {string} name
 */
function chart(lab, name) {
  const samples = lab.load.flatMap(({ at, levels }) =>
    levels.filter((level) => level.name === name).map((level) => ({ at, ...level })),
  );
  const top = 1.1 * Math.max(Number.MIN_VALUE, ...samples.flatMap(({ load, capacity }) => [load, capacity ?? 0]));
  const line = (/** @type {"load" | "capacity"} */ key) => {
    const points = samples.flatMap(({ at, [key]: value }) => {
      const x = WIDTH * (1 - (lab.now - at) / HISTORY_MS);
      return value === null ? [] : `${x.toFixed(1)},${((HEIGHT - 1) * (1 - value / top)).toFixed(1)}`;
    });
    return h("polyline", { key, class: key, points: points.join(" ") });
  };
  const attributes = { class: "spark tall", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return h("svg", { ...attributes, "aria-hidden": true }, line("capacity"), line("load"));
}
