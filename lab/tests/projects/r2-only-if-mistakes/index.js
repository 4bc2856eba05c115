const etag = "149603e6c03516362a8da23f624db945"; // Of "old".
const header = (name, value) => new Headers({ [name]: value });

export default {
  async fetch(request, { BUCKET }) {
    const mistakes = {
      "two stars": header("if-match", "**"),
      "text after a tag": header("if-match", `"${etag}"x`),
      "an unquoted second tag": header("if-none-match", `"a", ${etag}`),
      "no date": header("if-modified-since", "yesterday"),
      "a weak tag": { etagDoesNotMatch: `W/"${etag}"` },
      "a misspelt name": { etagMatch: "other" },
      "a header's name": { "if-match": '"other"' },
      "a request": new Request(request.url, { headers: { "if-match": '"other"' } }),
      "a promise": Promise.resolve({ etagMatches: "other" }),
    };
    await BUCKET.put("note", "old");
    const accepted = [];
    for (const [name, onlyIf] of Object.entries(mistakes)) {
      await BUCKET.put("note", "new", { onlyIf }).then(() => accepted.push(name), () => {});
    }
    const holds = await (await BUCKET.get("note")).text();
    const harmless = [{}, { etagMatches: undefined }, new Headers()];
    const stored = await Promise.all(harmless.map((onlyIf) => BUCKET.put("note", "new", { onlyIf })));
    return Response.json({ accepted, holds, stored: stored.filter(Boolean).length });
  },
};
