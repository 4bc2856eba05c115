// From the options that a Worker gives R2 to those of the edge-r2 crate.

import { optionsOf, textOf } from "ext:stores/operation.js";
import { bytesOf, isBytes } from "ext:web/bytes.js";
import { Headers } from "ext:workers/headers.js";

/** The header for each field of `httpMetadata`. */
export const HTTP_FIELDS = Object.entries({
  contentType: "content-type",
  contentLanguage: "content-language",
  contentDisposition: "content-disposition",
  contentEncoding: "content-encoding",
  cacheControl: "cache-control",
  cacheExpiry: "expires",
});

/** The bytes in each kind of checksum. */
export const CHECKSUMS = Object.entries({ md5: 16, sha1: 20, sha256: 32, sha384: 48, sha512: 64 });

/** One entry of an `If-Match` or `If-None-Match` header, with the commas around it. */
const ETAG = /[ \t,]*(\*|(?:W\/)?"[^"]*")[ \t]*(?:,[ \t,]*|$)/gy;

const CONDITIONS = ["etagMatches", "etagDoesNotMatch", "uploadedBefore", "uploadedAfter", "secondsGranularity"];

/** @param {Uint8Array} bytes */
function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} hex */
export function fromHex(hex) {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/**
 * @param {unknown} value Bytes, or their hexadecimal form.
 * @param {string} name
 * @param {number} length
 */
function hexOf(value, name, length) {
  const hex = isBytes(value) ? toHex(bytesOf(value)) : `${value}`;
  if (hex.length === 2 * length && /^[0-9a-f]*$/i.test(hex)) return hex;
  throw new TypeError(`${name} must be ${length} bytes, or ${2 * length} hex characters.`);
}

/**
 * @param {unknown} date
 * @param {string} name
 */
function timeOf(date, name) {
  if (date === undefined) return undefined;
  const time = date instanceof Date || typeof date === "number" ? new Date(date).getTime() : NaN;
  if (Number.isNaN(time)) throw new TypeError(`${name} must be a valid Date.`);
  return time;
}

/**
 * @param {Headers} headers
 * @param {string} name
 */
function timeIn(headers, name) {
  const text = headers.get(name);
  if (text === null) return undefined;
  const time = Date.parse(text);
  if (Number.isNaN(time)) throw new Error(`Invalid date in ${name} header`);
  return time;
}

/** @param {any} options */
export function checksumOf(options) {
  const stated = CHECKSUMS.filter(([name]) => options?.[name] !== undefined);
  if (stated.length > 1) throw new TypeError("You cannot specify multiple hashing algorithms.");
  return stated.map(([name, length]) => [name, hexOf(options[name], name, length)])[0];
}

/** @param {any} options */
export function ssecKeyOf(options) {
  const { ssecKey } = optionsOf(options);
  return ssecKey === undefined ? undefined : Array.from(fromHex(hexOf(ssecKey, "ssecKey", 32)));
}

/** @param {any} options */
export function attributesOf(options) {
  const given = optionsOf(optionsOf(options).httpMetadata, "httpMetadata");
  /** @type {Record<string, string>} */
  const httpMetadata = {};
  for (const [field, header] of HTTP_FIELDS) {
    const value = (given instanceof Headers ? given.get(header) : given?.[field]) ?? null;
    if (value === null) continue;
    if (field !== "cacheExpiry") httpMetadata[field] = textOf(value);
    // `Expires` often holds what is not a date, such as -1.
    else httpMetadata[field] = new Date((given instanceof Headers ? Date.parse(value) : timeOf(value, field)) || 0).toJSON();
  }
  const custom = Object.entries(optionsOf(options?.customMetadata, "customMetadata")).map((pair) => pair.map(textOf));
  return { httpMetadata, customMetadata: Object.fromEntries(custom), storageClass: options?.storageClass };
}

/**
 * @param {Headers} headers
 * @param {string} name
 */
function etagsIn(headers, name) {
  const text = headers.get(name);
  if (text === null) return undefined;
  const entries = [...text.matchAll(ETAG)];
  const isWhole = entries.length > 0 && entries.map(([entry]) => entry).join("") === text;
  if (!isWhole) throw new Error(`Invalid ETag in ${name} header`);
  return entries.map(([, etag]) => etag);
}

/** @param {unknown} etag */
function quoted(etag) {
  if (etag === undefined) return undefined;
  if (typeof etag !== "string") throw new TypeError("A conditional ETag must be a string.");
  const text = textOf(etag);
  if (/^".*"$/s.test(text)) throw new TypeError(`Conditional ETag should not be wrapped in quotes (${text}).`);
  return [text === "*" ? text : `"${text}"`];
}

/** @param {any} onlyIf */
export function conditionOf(onlyIf) {
  if (onlyIf instanceof Headers) {
    return {
      etagMatches: etagsIn(onlyIf, "if-match"),
      etagDoesNotMatch: etagsIn(onlyIf, "if-none-match"),
      uploadedBefore: timeIn(onlyIf, "if-unmodified-since"),
      uploadedAfter: timeIn(onlyIf, "if-modified-since"),
      secondsGranularity: true,
    };
  }
  const given = optionsOf(onlyIf, "onlyIf");
  return {
    etagMatches: quoted(given.etagMatches),
    etagDoesNotMatch: quoted(given.etagDoesNotMatch),
    uploadedBefore: timeOf(given.uploadedBefore, "uploadedBefore"),
    uploadedAfter: timeOf(given.uploadedAfter, "uploadedAfter"),
    secondsGranularity: Boolean(given.secondsGranularity),
  };
}

/**
 * Also refuses the mistakes that make a condition always hold, since a write that is let through cannot be undone.
 * @param {any} onlyIf
 */
export function writeConditionOf(onlyIf) {
  const condition = conditionOf(onlyIf);
  if (onlyIf instanceof Headers || !onlyIf) return condition;
  const isPlain = [null, Object.prototype].includes(Object.getPrototypeOf(onlyIf));
  if (!CONDITIONS.some((name) => name in onlyIf) && !(isPlain && Object.keys(onlyIf).length === 0)) {
    throw new TypeError(`onlyIf must be Headers, or have some of ${CONDITIONS.join(", ")}.`);
  }
  if (onlyIf.etagDoesNotMatch?.includes('"')) {
    throw new TypeError(`Conditional ETag should not have quotes (${onlyIf.etagDoesNotMatch}).`);
  }
  return condition;
}

/** @param {any} range */
export function rangeOf(range) {
  if (range === undefined || range === null) return undefined;
  if (range instanceof Headers) return range.has("range") ? { header: range.get("range") } : undefined;
  const [offset, length, suffix] = ["offset", "length", "suffix"].map((name) => {
    if (optionsOf(range, "range")[name] === undefined) return undefined;
    const count = Number(range[name]);
    if (Number.isInteger(count) && count >= 0) return Math.min(count, Number.MAX_SAFE_INTEGER);
    throw new RangeError(`Invalid range. Its ${name} (${count}) must be an integer, greater than or equal to 0.`);
  });
  if (suffix === undefined) return { bytes: { offset, length } };
  if (offset === undefined && length === undefined) return { suffix };
  throw new TypeError(`Suffix is incompatible with ${offset === undefined ? "length" : "offset"}.`);
}
