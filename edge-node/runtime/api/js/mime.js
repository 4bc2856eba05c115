// The MIME type of a Content-Type header, as the Fetch standard extracts it.

import { TOKEN } from "ext:workers/headers.js";

const ITEM = /(?:"(?:\\.|[^"\\])*"?|[^",])+/g;
const PARAMETER = /;\s*([^;=]*)=(?:"((?:\\.|[^"\\])*)"?[^;]*|([^;]*))/g;

/** @param {string} text */
function parse(text) {
  const essence = text.split(";")[0].trim().toLowerCase();
  const halves = essence.split("/");
  if (halves.length !== 2 || !halves.every((half) => TOKEN.test(half)) || essence === "*/*") return undefined;
  /** @type {Map<string, string>} */
  const parameters = new Map();
  for (const [, written, quoted, bare] of text.matchAll(PARAMETER)) {
    const [name, value] = [written.toLowerCase(), quoted?.replace(/\\(.)/g, "$1") ?? (bare.trimEnd() || undefined)];
    if (value !== undefined && TOKEN.test(name) && !parameters.has(name)) parameters.set(name, value);
  }
  return { essence, parameters };
}

/**
 * The last valid type counts, and inherits the charset of those like it just before.
 * @param {string} header
 */
export function mimeTypeOf(header) {
  let last;
  for (const type of (header.match(ITEM) ?? []).map(parse)) {
    if (!type) continue;
    const charset = last?.essence === type.essence ? last.parameters.get("charset") : undefined;
    if (charset && !type.parameters.has("charset")) type.parameters.set("charset", charset);
    last = type;
  }
  if (!last) return "";
  const written = (/** @type {string} */ value) => (TOKEN.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`);
  return [last.essence, ...last.parameters.entries().map(([name, value]) => `${name}=${written(value)}`)].join(";");
}
