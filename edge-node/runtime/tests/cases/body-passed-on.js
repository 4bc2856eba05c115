// A body's stream is whole, whatever first looks at it. All are made before anything names ReadableStream.
const throws = (f) => {
  try {
    f();
    return false;
  } catch (e) {
    return e.name;
  }
};

export default {
  async fetch(request, env) {
    const out = {};
    const [passed, twice, cloned, stored, ...rest] = Array.from({ length: 12 }, () => new Response("abc"));
    const bodies = rest.map((response) => response.body);
    const [storedBody, upload] = [stored.body, new Request("http://a.test/", { method: "POST", body: "abc" })];

    const copy = new Response(passed.body, passed);
    out.shared = [copy.body === passed.body, passed.bodyUsed, copy.bodyUsed];
    out.text = await copy.text();
    out.used = [passed.bodyUsed, copy.bodyUsed, throws(() => new Response(passed.body))];
    const [first, second] = [new Response(twice.body), new Response(twice.body)];
    out.twice = [await first.text(), await second.text().catch((e) => e.name)];
    out.upload = await new Request("http://b.test/", { method: "PUT", body: upload.body }).text();
    const original = new Response(cloned.body);
    out.cloned = [await original.clone().text(), await original.text()];
    await env.KV.put("key", storedBody);
    out.stored = await env.KV.get("key");

    out.prototype = Object.getPrototypeOf(bodies[0]) === ReadableStream.prototype;
    out.instance = bodies[1] instanceof ReadableStream;
    out.tag = Object.prototype.toString.call(bodies[2]);
    out.lockedOnceTaken = [passed.body.locked, throws(() => passed.body.getReader())];
    const reader = ReadableStream.prototype.getReader.call(bodies[3], { mode: "byob" });
    out.read = [...(await reader.read(new Uint8Array(2))).value, rest[3].bodyUsed];
    out.rest = [...(await reader.read(new Uint8Array(2))).value, (await reader.read(new Uint8Array(2))).done];
    out.teed = await Promise.all(bodies[4].tee().map((branch) => new Response(branch).text()));
    out.piped = await new Response(bodies[5].pipeThrough(new TransformStream())).text();
    bodies[6].note = 1;
    out.noted = [bodies[6].note, await rest[6].text()];
    await bodies[7].cancel();
    out.cancelled = rest[7].bodyUsed;
    return Response.json(out);
  },
};
