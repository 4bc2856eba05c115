// Picks a content coding that the client accepts (RFC 9110, section 12.5.3), as Cloudflare's proxy does.

import { Headers, headersToLines } from "ext:workers/headers.js";
import { takeResponseBody } from "ext:workers/response.js";

/** @import { Response } from "ext:workers/response.js" */

/**
 * The Worker's own coding if it will do, since a body may be in it already.
 * @param {string} own
 * @param {string} accepted The request's Accept-Encoding.
 */
function choose(own, accepted) {
  /** @type {Map<string, boolean>} */
  const verdicts = new Map();
  for (const item of accepted.toLowerCase().split(",")) {
    const [coding, ...parameters] = item.split(";").map((part) => part.trim());
    verdicts.set(coding === "x-gzip" ? "gzip" : coding, !parameters.some((it) => /^q\s*=\s*0(\.0*)?$/.test(it)));
  }
  return [own, "gzip", "br"].find((coding) => verdicts.get(coding) ?? verdicts.get("*")) ?? "identity";
}

/**
 * @param {Response} response
 * @param {string} own Its Content-Encoding.
 * @param {string} accepted
 * @returns {[lines: string, body: import("ext:workers/body.js").Outgoing]}
 */
export function negotiate(response, own, accepted) {
  const headers = new Headers(response.headers);
  if (!/(^|,)\s*(accept-encoding|\*)\s*(,|$)/i.test(headers.get("vary") ?? "")) headers.append("vary", "Accept-Encoding");
  // A range is of the coded bytes, and cannot be decoded alone.
  const coding = response.status === 206 ? own : choose(own, accepted);
  if (coding === own) return [headersToLines(headers), takeResponseBody(response)];

  if (coding === "identity") headers.delete("content-encoding");
  else headers.set("content-encoding", coding);
  headers.delete("content-length");
  // A strong validator names the very bytes.
  const etag = headers.get("etag");
  if (etag?.startsWith('"')) headers.set("etag", `W/${etag}`);
  return [headersToLines(headers), takeResponseBody(response, coding)];
}
