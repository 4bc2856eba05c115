const PAGE = '<!DOCTYPE html><!--note--><div ID="a" class=b>é &amp; <b>bold</b><br><svg><g/></svg></div><p>last';

function rewritten(rewriter) {
  const bytes = Array.from(new TextEncoder().encode(PAGE), (byte) => Uint8Array.of(byte));
  return rewriter.transform(new Response(ReadableStream.from(bytes))).text();
}

const failure = (work) => Promise.try(work).then(() => "no error", (error) => error.name);

const routes = {
  async elements() {
    const seen = [];
    const rewriter = new HTMLRewriter()
      .on("*", { element: (it) => void seen.push([it.tagName, [...it.attributes], it.namespaceURI, it.removed]) })
      .on("div#a", {
        async element(it) {
          await scheduler.wait(1);
          it.setAttribute("title", '"<').removeAttribute("CLASS").prepend("<1>").append("<2>", { html: true }).before("3").after("4");
          it.tagName = "section";
          it.onEndTag((tag) => void tag.before(`5${tag.name}`));
        },
      })
      .on("div", { element: (it) => void seen.push([it.tagName, it.getAttribute("TITLE"), it.hasAttribute("class")]) })
      .on("div > b", { element: (it) => void it.removeAndKeepContent() })
      .on("br", { element: (it) => void it.replace(new Response("<hr>"), { html: true }) })
      .on("svg", { element: (it) => void it.setInnerContent("<gone>") });
    return [await rewritten(rewriter), seen];
  },

  async text() {
    const nodes = [""];
    function text(it) {
      nodes[nodes.length - 1] += it.text;
      if (it.lastInTextNode) nodes.push("");
      it.replace(it.text.toUpperCase(), { html: true });
    }
    return [await rewritten(new HTMLRewriter().on("div", { text })), nodes];
  },

  async document() {
    const seen = [];
    const handlers = {
      doctype: (it) => void seen.push([it.name, it.publicId, it.systemId]),
      comments: (it) => void (it.text += "d"),
      end: (it) => void it.append("<end>"),
    };
    return [await rewritten(new HTMLRewriter().onDocument(handlers)), seen];
  },

  async mistakes() {
    let kept;
    const using = (element) => failure(() => rewritten(new HTMLRewriter().on("div", { element })));
    return [
      await failure(() => new HTMLRewriter().on("a:hover", {})),
      await using(() => null.a),
      await using((it) => it.setAttribute("a b", "")),
      await using((it) => void (kept = it)),
      await failure(() => kept.tagName),
    ];
  },
};

export default {
  fetch: async (request, env, ctx) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env, ctx)),
};
