// Forms as bodies: multipart/form-data (RFC 7578) both ways, and application/x-www-form-urlencoded.

import { core } from "ext:core/mod.js";
import { URLSearchParams } from "ext:web/search_params.js";
import { bytesIn, File } from "ext:web/blob.js";
import { concat } from "ext:web/bytes.js";
import { FormData } from "ext:web/form_data.js";
import { has } from "ext:workers/compatibility.js";

const [LF, CR, DASH] = [10, 13, 45];
const PARAMETER = /;\s*([^\s=;]+)\s*=\s*(?:"((?:\\"|[^"])*)"|([^\s;]*))/g;

/** @param {string} name */
function quoted(name) {
  return `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

/** @param {FormData} form */
export function encode(form) {
  // Math.random, unlike the system's generator, is allowed in global scope.
  const boundary = Array.from({ length: 32 }, () => Math.floor(Math.random() * 16).toString(16)).join("");
  const chunks = [];
  for (const [name, value] of form) {
    const start = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (typeof value === "string") {
      chunks.push(core.encode(`${start}\r\n\r\n${value}\r\n`));
    } else {
      const type = value.type || "application/octet-stream";
      const head = `${start}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`;
      chunks.push(core.encode(head), bytesIn(value), core.encode("\r\n"));
    }
  }
  chunks.push(core.encode(`--${boundary}--`));
  return { bytes: concat(chunks), type: `multipart/form-data; boundary=${boundary}` };
}

/**
 * @param {string} header
 * @returns {Map<string, string>} What follows its first semicolon.
 */
function parametersOf(header) {
  const matches = header.matchAll(PARAMETER);
  return new Map(
    matches.map(([, name, inQuotes, bare]) => [name.toLowerCase(), bare ?? inQuotes.replaceAll('\\"', '"')]),
  );
}

/**
 * @param {Uint8Array} bytes
 * @param {Uint8Array} wanted
 * @param {number} from
 */
function find(bytes, wanted, from) {
  for (let at = bytes.indexOf(wanted[0], from); at >= 0; at = bytes.indexOf(wanted[0], at + 1)) {
    let matched = 1;
    while (matched < wanted.length && bytes[at + matched] === wanted[matched]) matched++;
    if (matched === wanted.length) return at;
  }
  throw new TypeError("The form's body ends before its last boundary.");
}

/**
 * @param {FormData} form
 * @param {Uint8Array} part Its headers, an empty line, and its content.
 */
function appendPart(form, part) {
  const headers = new Map();
  let at = 0;
  for (;;) {
    const end = part.indexOf(LF, at);
    if (end < 0) throw new TypeError("A part of the form has no end to its headers.");
    const line = core.decode(part.subarray(at, end)).trim();
    at = end + 1;
    if (line === "") break;
    const colon = line.indexOf(":");
    headers.set(line.slice(0, colon).toLowerCase(), line.slice(colon + 1).trim());
  }
  const parameters = parametersOf(headers.get("content-disposition") ?? "");
  const [name, filename] = [parameters.get("name"), parameters.get("filename")];
  if (name === undefined) throw new TypeError("A part of the form has no name.");
  const content = part.subarray(at, part.at(-2) === CR ? -2 : -1);
  const type = headers.get("content-type");
  const isFile = filename !== undefined && has("formdata_parser_supports_files");
  form.append(name, isFile ? new File([content], filename, { type }) : core.decode(content));
}

/**
 * @param {Uint8Array} bytes
 * @param {string} contentType
 */
export function decode(bytes, contentType) {
  const form = new FormData();
  const type = contentType.split(";")[0].trim().toLowerCase();
  if (type === "application/x-www-form-urlencoded") {
    for (const [name, value] of new URLSearchParams(`&${core.decode(bytes)}`)) form.append(name, value);
    return form;
  }
  if (type !== "multipart/form-data") {
    throw new TypeError("A form's Content-Type must be multipart/form-data or application/x-www-form-urlencoded.");
  }
  const boundary = parametersOf(contentType).get("boundary");
  if (!boundary) throw new TypeError("The form's Content-Type names no boundary.");

  // Some clients end their lines with LF alone.
  const delimiter = core.encode(`\n--${boundary}`);
  let at = find(bytes, delimiter.subarray(1), 0) + delimiter.length - 1;
  while (bytes[at] !== DASH || bytes[at + 1] !== DASH) {
    if (bytes[at] === CR) at++;
    if (bytes[at] !== LF) throw new TypeError("A boundary of the form is not alone on its line.");
    const end = find(bytes, delimiter, at + 1);
    appendPart(form, bytes.subarray(at + 1, end + 1));
    at = end + delimiter.length;
  }
  return form;
}
