// Answers as node.js does, for the module in the path. The query names Node's exports of it.

import { describe, probe, unvetted } from "./audit.js";

export default {
  async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    const name = pathname.slice(1);
    try {
      const exports = describe(name, searchParams.get("exports").split(",").filter(Boolean));
      const { answers, taken } = await probe(name);
      return Response.json({ exports, answers, unvetted: unvetted(name, taken) });
    } catch (error) {
      return Response.json(error.stack);
    }
  },
};
