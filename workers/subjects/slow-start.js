// As quick-start.js, but it builds a table in global scope, as a framework builds its routes.

import quick from "./quick-start.js";

const redirects = new Map(Array.from({ length: 20_000 }, (_, page) => [`/old/${page}`, `/pages/${page}`]));

/** @satisfies {ExportedHandler} */
export default {
  fetch(request) {
    const location = redirects.get(request.url.slice(request.url.indexOf("/", "https://".length)));
    return location ? new Response(null, { status: 301, headers: { location } }) : quick.fetch();
  },
};
