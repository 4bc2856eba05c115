/** @satisfies {ExportedHandler} */
export default {
  fetch: () => new Response("Hello, world!\n"),
};
