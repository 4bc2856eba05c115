// FormData, and forms as bodies: multipart both ways, and urlencoded.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const show = (form) =>
      Promise.all([...form].map(async ([k, v]) => [k, v instanceof File ? [v.name, v.type, await v.text()] : v]));
    const parse = (body, type) =>
      attempt(async () => show(await new Response(body, { headers: { "content-type": type } }).formData()));
    const form = new FormData();
    form.append("a", 1);
    form.append("b", "\u00e9\r\n--x");
    form.append("a", "2");
    form.append("file", new File(["one\r\n"], "a.txt", { type: "text/plain" }));
    form.append("blob", new Blob(["two"]), "named.bin");
    form.append("empty", "");
    out.lookups = [form.get("a"), form.getAll("a"), form.get("z"), form.has("b"), [...form.keys()]];
    form.set("a", "3");
    form.delete("z");
    out.entries = await show(form);
    const response = new Response(form);
    const boundary = response.headers.get("content-type").match(/^multipart\/form-data; boundary=(.+)$/)[1];
    out.wire = (await response.clone().text()).replaceAll(boundary, "B");
    out.roundTrip = await show(await response.formData());
    const type = 'Multipart/Form-Data; charset=utf-8; boundary="B"';
    out.preamble = await parse(
      'junk\r\n--B\r\ncontent-disposition: form-data; name="x"\r\n\r\n1\r\n--B--\r\njunk',
      type,
    );
    out.bareNewlines = await parse('--B\nContent-Disposition: form-data; name="x"; filename="a;b"\n\n1\n--B--', type);
    out.noParts = await parse("--B--", type);
    out.truncated = await parse('--B\r\nContent-Disposition: form-data; name="x"\r\n\r\n1', type);
    out.nameless = await parse("--B\r\nContent-Disposition: form-data\r\n\r\n1\r\n--B--", type);
    out.noBoundary = await parse("", "multipart/form-data");
    out.urlencoded = await parse("?a=1+2&b=%C3%A9&a=&c", "application/x-www-form-urlencoded; charset=utf-8");
    out.wrongType = await parse("a=1", "text/plain");
    return Response.json(out);
  },
};
