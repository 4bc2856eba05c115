// BYOB readers, readAtLeast, the text streams, and failures of the identity stream.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const utf8 = (s) => new TextEncoder().encode(s);
const decode = (b) => new TextDecoder().decode(b);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const { subtle } = crypto;

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const { readable, writable } = new IdentityTransformStream();
    const writer = writable.getWriter();
    const first = writer.write(utf8("abc"));
    out.unreadWrite = await Promise.race([first.then(() => "done"), sleep(2).then(() => "pending")]);
    void writer.write("de");
    void writer.write(utf8("fgh").buffer);
    void writer.close();
    const reader = readable.getReader({ mode: "byob" });
    const show = ({ value, done }) => [decode(value), done];
    out.byob = [show(await reader.read(new Uint8Array(2))), show(await reader.readAtLeast(3, new Uint8Array(3)))];
    out.tail = [show(await reader.readAtLeast(8, new Uint8Array(8))), (await reader.read(new Uint8Array(1))).done];
    out.bodyByob = show(await new Response("hello").body.getReader({ mode: "byob" }).read(new Uint8Array(4)));
    out.isTransform = new FixedLengthStream(1) instanceof TransformStream;
    out.notBytes = await attempt(() => new IdentityTransformStream().writable.getWriter().write(5));
    out.negativeLength = await attempt(() => new FixedLengthStream(-1));
    const cancelled = new IdentityTransformStream();
    const waiting = attempt(() => cancelled.writable.getWriter().write(utf8("x")));
    await cancelled.readable.cancel(new RangeError("left"));
    out.cancelled = await waiting;
    const aborted = new IdentityTransformStream();
    const reading = attempt(() => new Response(aborted.readable).text());
    await aborted.writable.abort(new RangeError("broke"));
    out.aborted = await reading;
    const halves = ReadableStream.from(["a\ud83d", "\ude00"]).pipeThrough(new TextEncoderStream());
    const split = new TransformStream({
      transform: (chunk, c) => chunk.forEach((byte) => c.enqueue(Uint8Array.of(byte))),
    });
    out.text = (await Array.fromAsync(halves.pipeThrough(split).pipeThrough(new TextDecoderStream()))).join("|");
    const gzip = new CompressionStream("gzip");
    const packer = gzip.writable.getWriter();
    const large = Uint8Array.from({ length: 200_000 }, (_, i) => (i * i) >> 7);
    await packer.write(large);
    await packer.close();
    const unpacked = await new Response(gzip.readable.pipeThrough(new DecompressionStream("gzip"))).bytes();
    out.writeAllThenRead = crypto.subtle.timingSafeEqual(unpacked, large);
    const deflated = await new Response(
      new Blob([large]).stream().pipeThrough(new CompressionStream("deflate")),
    ).blob();
    out.truncatedDeflate = await attempt(() =>
      new Response(deflated.slice(0, -9).stream().pipeThrough(new DecompressionStream("deflate"))).text(),
    );
    return Response.json(out);
  },
};
