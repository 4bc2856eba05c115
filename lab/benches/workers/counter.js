// Its answer shows whether a request was its isolate's first, and that an idle isolate was not dropped.

let requests = 0;

/** @satisfies {ExportedHandler} */
export default {
  fetch: () => new Response(String(++requests)),
};
