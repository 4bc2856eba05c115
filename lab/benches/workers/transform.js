// Passes the body at `?from=URL` through JavaScript, chunk by chunk.

/** @satisfies {ExportedHandler} */
export default {
  async fetch(request) {
    const { body } = await fetch(new URL(request.url).searchParams.get("from") ?? "");
    const each = new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk) });
    return new Response(body?.pipeThrough(each));
  },
};
