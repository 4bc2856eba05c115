// Runs while the snapshot is made. V8 compiles a function when it is first called, and the snapshot keeps
// the result, so a Worker's first request need not compile the functions that these call.

import { URL } from "ext:web/url.js";
import { turnOff } from "ext:workers/compatibility.js";
import { bind, dispatch, provide } from "ext:workers/dispatch.js";
import { Response } from "ext:workers/response.js";

/** @type {((request: Request) => unknown)[]} */
const handlers = [
  (request) => new Response(request.method),
  async (request) => {
    const response = Response.json(new URL(request.url).pathname, { headers: { vary: "accept" } });
    response.headers.set("vary", `${response.headers.get("vary")}`);
    return new Response(response.body, response);
  },
];

turnOff("nodejs_compat nodejs_als");
provide("{}", false);
for (const fetch of handlers) {
  bind({ default: { fetch } });
  // No request has this id, so Rust drops the response.
  dispatch(0, "https://example.test/", 0);
}
