// What Node's `url` asks of its URL parser.

import { packed } from "ext:node/load.js";

const punycode = packed("punycode");

/** Empty if it is no domain. @param {string} domain */
export function domainToASCII(domain) {
  // A host that cannot be parsed leaves the old one in place.
  const [first, second] = ["ws://a", "ws://b"].map((old) => Object.assign(new URL(old), { hostname: domain }).hostname);
  return first === second ? first : "";
}

/** @param {string} domain */
export const domainToUnicode = (domain) => punycode.toUnicode(domainToASCII(domain));

export default {
  /** @param {string} host */
  toASCII: (host) => (/[\x80-\uffff]/.test(host) ? domainToASCII(host) : host),

  /** @type {(href: string, fragment: boolean, unicode: boolean, search: boolean, auth: boolean) => string} */
  format(href, fragment, unicode, search, auth) {
    const url = new URL(href);
    if (!fragment) url.hash = "";
    if (!search) url.search = "";
    if (!auth) url.username = url.password = "";
    if (!unicode || !url.hostname) return url.href;
    const at = url.username || url.password ? url.href.indexOf("@") + 1 : url.href.indexOf("//") + 2;
    return url.href.slice(0, at) + punycode.toUnicode(url.hostname) + url.href.slice(at + url.hostname.length);
  },
};
