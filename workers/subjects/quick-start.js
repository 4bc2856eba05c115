// Says whether a request was its isolate's first. It has nothing to do at start-up.

let isFirst = true;

/** @satisfies {ExportedHandler} */
export default {
  fetch() {
    const headers = { "x-request": isFirst ? "first" : "later" };
    isFirst = false;
    return new Response("Hello\n", { headers });
  },
};
