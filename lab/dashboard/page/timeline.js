// Each action with the outage that it caused, and under it the lab's events in the order that they followed.
import { h } from "./dom.js";
import { clock, count, duration, percent } from "./figures.js";

/** @import {Action, LabEvent, Outage} from "./api.js" */
/** @import {Lab} from "./lab.js" */

const EVENTS_SHOWN = 60;
const MOVES_SHOWN = 8;
/** For this long, an event goes to an action that bears on its node, though another action has followed. */
const AFTERMATH_MS = 10_000;

/** @param {Lab} lab */
export function timeline({ actions, events }) {
  const sorted = events.toSorted((a, b) => a.at_ms - b.at_ms);
  const caused = Map.groupBy(sorted, ({ at_ms, node }) => {
    const before = actions.filter((action) => action.at_ms <= at_ms);
    return before.findLast((action) => at_ms - action.at_ms < AFTERMATH_MS && action.nodes.includes(node)) ?? before.at(-1);
  });
  const chapters = actions.map((action) => {
    const following = caused.get(action) ?? [];
    const rest = following.length - EVENTS_SHOWN;
    return h(
      "tbody",
      { key: action.id },
      actionRow(action),
      following.slice(0, EVENTS_SHOWN).map((event) => eventRow(event, `+${duration(event.at_ms - action.at_ms)}`)),
      rest > 0 && h("tr", {}, h("td"), h("td", { class: "quiet" }, `and ${count(rest, "more event")}`)),
    );
  });
  const earlier = (caused.get(undefined) ?? []).slice(-EVENTS_SHOWN).reverse();
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, h("th", { class: "number" }, "Time"), h("th", {}, "Actions and events"))),
    chapters.reverse(),
    h(
      "tbody",
      {},
      earlier.map((event) => eventRow(event, clock(event.at_ms))),
    ),
  );
}

/** @param {Action} action */
function actionRow(action) {
  return h(
    "tr",
    { class: "fault", "data-state": action.state },
    h("td", { class: "number" }, clock(action.at_ms)),
    h("td", {}, h("code", {}, action.command), h("p", {}, verdict(action))),
  );
}

/** @param {Action} action */
function verdict({ state, outages }) {
  if (state === "unmeasured") return "Made before the dashboard started, so not measured.";
  const moves = outages.filter(({ from_pop, to_pop }) => to_pop && to_pop !== from_pop);
  const told = moves.slice(0, MOVES_SHOWN).map(({ client, from_pop, to_pop }) => `${client} ${from_pop ?? "none"} → ${to_pop}`);
  if (moves.length > MOVES_SHOWN) told.push(`and ${moves.length - MOVES_SHOWN} more`);
  const worst = outages
    .filter(({ lost }) => lost > 0)
    .sort((a, b) => Number(isDown(b)) - Number(isDown(a)) || b.downtime_ms - a.downtime_ms)
    .at(0);
  const loss = worst ? cost(worst) : state === "measured" && "No probe failed.";
  return [told.length > 0 && `Moved: ${told.join(", ")}.`, loss, state === "measuring" && "Measuring…"]
    .filter(Boolean)
    .join(" ");
}

/** @param {Outage} outage */
const isDown = ({ impact, outage_ms }) => impact !== "loss" && outage_ms === null;

/** @param {Outage} outage That of the client that was hit hardest. */
function cost({ client, impact, outage_ms, downtime_ms, longest_gap_ms, gaps, loss_percent }) {
  const longest = `the longest gap was ${duration(longest_gap_ms)}`;
  const notBack = `Service has not returned to ${client}.`;
  if (impact === "loss") return `Worst loss: ${percent(loss_percent)} of round trips, for ${client}; ${longest}.`;
  if (impact === "intermittent") {
    const downtime = `Most downtime: ${duration(downtime_ms)} in ${gaps} gaps, for ${client}; ${longest}.`;
    return outage_ms === null ? `${downtime} ${notBack}` : downtime;
  }
  return outage_ms === null ? notBack : `Longest outage: ${duration(outage_ms)}, for ${client}.`;
}

/**
 * @param {LabEvent} event
 * @param {string} time
 */
function eventRow({ id, node, kind, detail }, time) {
  const what = h("td", {}, h("b", {}, node), ` ${kind} `, h("span", { class: "quiet" }, detail));
  return h("tr", { key: id }, h("td", { class: "number" }, time), what);
}
