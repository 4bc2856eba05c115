// Node's old parser is its own. The functions below are C++ there, or built on its URL class.

import { domainToASCII, domainToUnicode } from "ext:node/bindings/url.js";
import { coded, wrongType } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import { packed } from "ext:node/load.js";

const path = packed("path");
const lib = packed("url");

/** @typedef {{ windows?: boolean }} Options */

/** @type {(file: string, options?: Options) => URL} */
function pathToFileURL(file, options) {
  if (options?.windows) refuse("url.pathToFileURL for Windows");
  const absolute = path.resolve(file);
  const slash = file.endsWith("/") && absolute !== "/" ? "/" : "";
  const escaped = encodeURI(absolute.toWellFormed()).replace(/[?#]/g, encodeURIComponent).replaceAll("~", "%7E");
  return new URL(`file://${escaped}${slash}`);
}

/** @type {(address: string | URL, options?: Options) => string} */
function fileURLToPath(address, options) {
  if (options?.windows) refuse("url.fileURLToPath for Windows");
  if (typeof address !== "string" && !(address instanceof URL)) throw wrongType("path", "a string or a URL");
  const { protocol, hostname, pathname } = new URL(address);
  if (protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (hostname) throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty');
  if (/%2f/i.test(pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(pathname);
}

/** @param {URL} url */
function urlToHttpOptions(url) {
  const { protocol, hostname, port, pathname, search, hash, href, username, password } = url;
  return {
    __proto__: null,
    protocol,
    hostname: hostname.replace(/^\[(.*)\]$/, "$1"),
    hash,
    search,
    pathname,
    path: pathname + search,
    href,
    ...(port && { port: Number(port) }),
    ...((username || password) && { auth: `${decodeURIComponent(username)}:${decodeURIComponent(password)}` }),
  };
}

const { format, parse, resolve, resolveObject, Url, URLPattern } = lib;

export default {
  domainToASCII,
  domainToUnicode,
  fileURLToPath,
  format,
  parse,
  pathToFileURL,
  resolve,
  resolveObject,
  Url,
  URL,
  URLPattern,
  URLSearchParams,
  urlToHttpOptions,
};
