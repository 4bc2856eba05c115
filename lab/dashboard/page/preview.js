// Who a fault would move, by the model, shown before the fault is applied.
import { h } from "./dom.js";
import { count, duration } from "./figures.js";
import { ask } from "./server.js";

/** @import {Forecast} from "./api.js" */

/** A pointer that only passes over a button, or a word that is half typed, asks nothing. */
const PAUSE_MS = 120;
const NAMED = 4;

export class Preview {
  /** @type {Forecast | undefined} */
  forecast;
  #words = "";
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /** @param {string} words Empty for no preview. */
  show(words) {
    if (words === this.#words) return;
    [this.#words, this.forecast] = [words, undefined];
    this.#changed();
    setTimeout(async () => {
      if (!words || words !== this.#words) return;
      // Words that are no fault have no preview. They are refused if they are applied.
      const forecast = await ask("preview", { words }).catch(() => undefined);
      if (words === this.#words) this.forecast = forecast;
      this.#changed();
    }, PAUSE_MS);
  }

  /** @param {string} words A later preview of other words stays. */
  hide(words) {
    if (words === this.#words) this.show("");
  }

  caption() {
    if (!this.forecast) return [];
    const { words, moves, doubt } = this.forecast;
    const told = moves.slice(0, NAMED).map(({ from, to: { client, pop, rtt_ms } }) => {
      if (!pop) return `${client} would get no answer`;
      return `${client} would move ${from ? `from ${from} ` : ""}to ${pop}${rtt_ms ? ` (${duration(rtt_ms)})` : ""}`;
    });
    if (moves.length > NAMED) told.push(`and so would ${count(moves.length - NAMED, "other client")}`);
    const outcome = told.join("; ") || (doubt ? "no certain move" : "nobody would move");
    return [h("b", {}, `Preview of ${words}: `), `${outcome}.`, doubt && ` The model cannot tell all, since ${doubt}.`];
  }
}
