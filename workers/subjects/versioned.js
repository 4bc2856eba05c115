// Says which version of it answered. The ballast is random text, which brings it to 10 kB however it is packed.

import ballast from "./ballast.txt";

/** @satisfies {ExportedHandler<{ VERSION: string }>} */
export default {
  fetch(_request, env) {
    return new Response(`${ballast.length} bytes of ballast\n`, { headers: { "x-version": env.VERSION } });
  },
};
