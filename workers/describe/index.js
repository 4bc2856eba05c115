// An origin with no Worker of its own runs this. It answers with the request as it arrived.

/** @satisfies {ExportedHandler} */
export default {
  /** @param {Request} request */
  async fetch(request) {
    const { method, url, headers, cf } = request;
    return Response.json({ method, url, headers: Object.fromEntries(headers), body: await request.text(), cf });
  },
};
