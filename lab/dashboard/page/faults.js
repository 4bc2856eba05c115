// The panel that breaks and restores things. Each button shows the command that does the same.
import { h } from "./dom.js";
import { duration } from "./figures.js";
import { verb } from "./lab.js";
import { KIND_NAMES } from "./markers.js";

/** @import {Fault, Link, Node} from "./api.js" */
/** @import {Page} from "./main.js" */

/** @param {Page} page */
export function faults(page) {
  const target = page.lab.find(page.selected);
  return [...(target ? details(page, target) : overview(page)), !page.lab.world.replay && ownWords(page)];
}

/**
 * @param {Page} page
 * @param {Fault} fault
 */
function card(page, { words, restore }) {
  const undo = !page.lab.world.replay && action(page, restore);
  return h("div", { key: words, class: "card fault actions" }, h("b", {}, `✕ ${words}`), undo);
}

/** @param {Page} page */
function overview(page) {
  const { faults, world } = page.lab;
  const [title, help] = world.replay
    ? ["No fault is in force", "Move the slider under the map, or press Play."]
    : ["Break something", "Click a PoP, a server or a link to see its faults. A double click breaks or restores it at once."];
  return [
    h("h2", {}, faults.length > 0 ? "Faults in force" : title),
    ...faults.map((fault) => card(page, fault)),
    h("p", { class: "quiet" }, help),
    names(
      page,
      "PoPs",
      world.pops.map(({ name }) => name),
    ),
  ];
}

/**
 * @param {Page} page
 * @param {Node | Link} target
 */
function details(page, target) {
  const { lab } = page;
  const first = !lab.world.replay && lab.toggle(target);
  const others = target.faults.filter((words) => words !== lab.usualFault(target)).map((words) => action(page, words));
  const held = lab.faultsOn(target.name).map((fault) => card(page, fault));
  const about = "ends" in target ? `Link, ${duration(target.rtt_ms)}` : `${KIND_NAMES[target.kind]} in ${target.city}`;
  const path = lab.clients.find(({ name }) => name === target.name)?.path ?? [];
  const links = lab.world.links.filter(({ ends }) => ends.includes(target.name));
  return [
    h("h2", {}, `${target.name} `, h("span", { class: "quiet" }, about)),
    // The first button keeps its place and its key, and so the focus: Enter breaks, and Enter again restores.
    first && h("div", { key: "actions", class: "actions" }, action(page, first, "first"), others),
    // Below the buttons, so that none moves under the pointer, and held in view.
    held.length > 0 && h("div", { key: "held", class: "held actions" }, held),
    names(page, "Path", path.slice(1)),
    names(page, "Servers", lab.servers(target.name)),
    names(
      page,
      "Links",
      links.map(({ name }) => name),
    ),
    names(page, "Ends", "ends" in target ? target.ends : []),
    names(
      page,
      "Serves",
      lab.clients.filter(({ pop }) => pop === target.name).map(({ name }) => name),
    ),
  ];
}

/**
 * @param {Page} page
 * @param {string} words
 */
function action({ act, pending, preview }, words, key = words) {
  const name = verb(words).replace("lift", "restore");
  const [show, hide] = [() => preview.show(words), () => preview.hide(words)];
  const attributes = {
    key,
    class: name === "restore" ? "action restore" : "action",
    "aria-busy": pending > 0,
    // The second click of a double one would find another fault on this button, or another button in its place.
    onclick: (/** @type {MouseEvent} */ { detail }) => detail < 2 && act(words),
    // Not on entering, which also happens when the panel scrolls under a pointer at rest.
    onpointermove: show,
    onfocus: show,
    onpointerleave: hide,
    onblur: hide,
  };
  return h(
    "button",
    attributes,
    h("b", {}, name[0].toUpperCase() + name.slice(1).replace("-", " ")),
    h("code", {}, `edgelab fault ${words}`),
  );
}

/**
 * Buttons that select other nodes or links.
 * @param {Page} page
 * @param {string} title
 * @param {string[]} list
 */
export function names({ lab, select }, title, list) {
  const chip = (/** @type {string} */ name) => {
    const broken = lab.faultsOn(name).length > 0;
    return h("button", { key: name, class: broken && "bad", onclick: () => select(name) }, broken ? `✕ ${name}` : name);
  };
  return (
    list.length > 0 &&
    h("div", { key: title, class: "actions" }, h("h3", {}, title), h("div", { class: "chips" }, list.map(chip)))
  );
}

/** @param {Page} page */
function ownWords({ act, preview }) {
  const onkeydown = (/** @type {KeyboardEvent & {target: HTMLInputElement}} */ { key, target }) => {
    if (key === "Enter" && target.value.trim()) act(target.value.trim());
  };
  const input = h("input", {
    onkeydown,
    oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => preview.show(target.value.trim()),
    onblur: (/** @type {{target: HTMLInputElement}} */ { target }) => preview.hide(target.value.trim()),
    "aria-label": "Any fault",
    placeholder: "any other, then Enter",
    spellcheck: "false",
  });
  return h("label", { class: "own-words" }, h("code", {}, "edgelab fault"), input);
}
