// Collects the licences of other people's code in the tarball.
//
//   node scripts/licences.js FOLDER BUNDLED_FILE...

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

/** @typedef {{ name: string, version: string, licence: string, origin: string, texts: string[] }} Component */

const [folder, ...bundled] = process.argv.slice(2);
const toolchain = fs.realpathSync(process.env.EDGELAB_TOOLCHAIN ?? "");
const rustDocs = path.join(toolchain, "share/doc/rust");

/** @param {string} parent @returns {string[]} */
function filesIn(parent) {
  return fs.existsSync(parent) ? fs.readdirSync(parent).map((name) => path.join(parent, name)) : [];
}

/** @param {string} parent @returns {string[]} */
function textsIn(parent) {
  return filesIn(parent).filter((file) => /^(licen[cs]e|copying|copyright|notice|unlicense)/i.test(path.basename(file)));
}

/** @param {string} command @returns {string} */
function cargo(command) {
  return execFileSync("cargo", [...command.split(" "), "--locked"], { encoding: "utf8", maxBuffer: Infinity });
}

/** The toolchain's packages that the bundled files come from. @returns {Component[]} */
function libraries() {
  const packages = filesIn(path.join(toolchain, "conda-meta"))
    .filter((file) => file.endsWith(".json"))
    .map((file) => JSON.parse(fs.readFileSync(file, "utf8")));
  const owners = bundled.map((file) => {
    const owner = packages.find(({ files }) => files.includes(path.relative(toolchain, fs.realpathSync(file))));
    if (!owner) throw new Error(`${file} is not from the toolchain, so its licence is unknown`);
    return owner;
  });
  return [...new Set(owners)].map(({ name, version, build, license, link }) => {
    if (!fs.existsSync(link.source)) throw new Error(`${link.source} is gone: remove ${toolchain} and try again`);
    const texts = filesIn(path.join(link.source, "info/licenses"));
    return { name, version, licence: license, origin: `conda-forge, build ${build}`, texts };
  });
}

/** The crates that are linked into the programs, the XDP program among them. @returns {Component[]} */
function crates() {
  const builds = [
    ["Cargo.toml", "--package edgelab --package edge-node"],
    ["ebpf/program/Cargo.toml", "--target bpfel-unknown-none"],
  ];
  const packages = builds.flatMap(([manifest, selection]) => {
    const tree = cargo(`tree --manifest-path ${manifest} ${selection} --edges normal,no-proc-macro --prefix none`);
    const linked = new Set(tree.split("\n").map((line) => line.split(" ", 2).join(" ")));
    const { packages } = JSON.parse(cargo(`metadata --manifest-path ${manifest} --format-version 1`));
    return packages.filter(({ name, version, source }) => source && linked.has(`${name} v${version}`));
  });
  /** @param {{ manifest_path: string }} crate @returns {string[]} */
  const textsOf = ({ manifest_path }) => textsIn(path.dirname(manifest_path));
  return [...new Map(packages.map((crate) => [crate.id, crate])).values()].map((crate) => {
    // Often only one of a repository's crates is published with the licence that covers them all.
    const siblings = packages.filter(
      ({ repository, license }) => repository && repository === crate.repository && license === crate.license,
    );
    // This licence names no holder, so every crate under it has the same text.
    const namesakes = packages.filter(({ license }) => license === "MPL-2.0" && license === crate.license);
    return {
      name: crate.name,
      version: crate.version,
      licence: crate.license ?? "see its files",
      origin: [...crate.authors, crate.repository].filter(Boolean).join(", "),
      texts: [crate, ...siblings, ...namesakes].map(textsOf).find((texts) => texts.length > 0) ?? [],
    };
  });
}

/** What Node's modules for Workers are made of, and what the shipped Workers import. @returns {Component[]} */
function npmPackages() {
  const { packages } = JSON.parse(fs.readFileSync("package-lock.json", "utf8"));
  return Object.entries(packages)
    .filter(([place, { dev }]) => place && !dev)
    .map(([place, { version, license }]) => {
      const name = place.split("node_modules/").at(-1);
      return { name, version, licence: license, origin: "npm", texts: textsIn(place) };
    });
}

/** For a package that names its licence and ships no text. @param {Component} component @returns {string[]} */
function standardTexts({ name, licence }) {
  // SQLite is in the public domain.
  if (licence === "blessing") return [];
  // The "only" and "or later" forms of a GNU licence share one text.
  const ids = licence.replace("GPL-3.0-only", "GPL-3.0-or-later").split(/[\s/()]+/);
  const texts = filesIn(path.join(rustDocs, "licenses")).filter((file) => ids.includes(path.basename(file, ".txt")));
  if (texts.length === 0) throw new Error(`${name} comes without the text of its licence, ${licence}`);
  return texts;
}

/** @param {string} name @param {Component[]} components */
function write(name, components) {
  const sections = components.map((component) => {
    const texts = (component.texts.length > 0 ? component.texts : standardTexts(component))
      .flatMap((file) => (fs.statSync(file).isDirectory() ? filesIn(file) : [file]))
      .map((file) => fs.readFileSync(file, "utf8"));
    const heading = `${"=".repeat(80)}\n${component.name} ${component.version} (${component.licence})`;
    return [`${heading}\n${component.origin}\n`, ...texts].join("\n");
  });
  fs.writeFileSync(path.join(folder, name), sections.join("\n"));
}

fs.mkdirSync(folder, { recursive: true });
write("libraries.txt", libraries());
write("crates.txt", crates());
write("npm.txt", npmPackages());
fs.copyFileSync(path.join(rustDocs, "COPYRIGHT-library.html"), path.join(folder, "rust-std.html"));
