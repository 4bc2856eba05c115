#!/usr/bin/env node
// Writes the report's coastlines from Natural Earth's land at 1:110m, as the npm package world-atlas holds it:
//
//   npm pack world-atlas@2.0.2 && tar xf world-atlas-2.0.2.tgz
//   node scripts/coastlines.js package/land-110m.json > lab/report/data/land.txt
import { readFileSync } from "node:fs";

/** @typedef {[number, number]} Point Longitude and latitude. */

/** A point nearer than this to the last one kept is dropped, in degrees. */
const SPACING = 0.6;

/** @type {{arcs: Point[][], transform: {scale: Point, translate: Point}, objects: {land: {geometries: {arcs: number[][][]}[]}}}} */
const { arcs, transform, objects } = JSON.parse(readFileSync(process.argv[2], "utf8"));

/**
 * TopoJSON stores each point as a step from the last, and names a reversed arc by its complement.
 * @param {number} index
 * @returns {Point[]}
 */
function arc(index) {
  let [x, y] = [0, 0];
  const { scale, translate } = transform;
  /** @type {Point[]} */
  const points = arcs[index < 0 ? ~index : index].map(([dx, dy]) => [
    (x += dx) * scale[0] + translate[0],
    (y += dy) * scale[1] + translate[1],
  ]);
  return index < 0 ? points.reverse() : points;
}

/**
 * Thins a ring, and lets it run past 180° where it would jump across the map.
 * @param {Point[]} ring
 * @returns {Point[]}
 */
function thin(ring) {
  const kept = [ring[0]];
  for (const [wrapped, lat] of ring) {
    const last = kept[kept.length - 1];
    const lon = wrapped + 360 * Math.round((last[0] - wrapped) / 360);
    if (Math.hypot(lon - last[0], lat - last[1]) >= SPACING) kept.push([lon, lat]);
  }
  const turns = Math.round(kept.reduce((sum, [lon]) => sum + lon, 0) / kept.length / 360);
  return kept.map(([lon, lat]) => [lon - 360 * turns, lat]);
}

console.log("# Made with Natural Earth (public domain), from world-atlas 2.0.2, by scripts/coastlines.js.");
console.log("# A line for each shore: longitude and latitude by turns, in tenths of a degree. Antarctica is left out.");
for (const indexes of objects.land.geometries.flatMap((geometry) => geometry.arcs.flat())) {
  const ring = thin(indexes.flatMap(arc));
  if (ring.length > 3 && ring.some(([, lat]) => lat > -60)) {
    console.log(ring.flatMap((point) => point.map((degrees) => Math.round(degrees * 10))).join(" "));
  }
}
