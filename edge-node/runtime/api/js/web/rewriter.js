// HTMLRewriter. src/web/rewriter.rs says how each piece of a page is read, handled here, and then edited.

import { op_check_selector, op_rewriter_close, op_rewriter_edit, op_rewriter_open, op_rewriter_read } from "ext:core/ops";
import { Call, TOKENS } from "ext:web/rewriter_tokens.js";
import { chunksOf } from "ext:web/source.js";
import { closeBytes, declareLength, ReadableStream } from "ext:web/streams.js";
import { contentOf } from "ext:workers/body.js";
import { Response } from "ext:workers/response.js";

/** @import { About } from "ext:web/rewriter_tokens.js" */
/** @import { Chunks } from "ext:web/source.js" */
/** @typedef {{ selector?: string, names: string[], object: Record<string, Function> }} Handlers */

/** The most that one op parses, so that a Worker can be stopped between ops. */
const PIECE = 64 << 10;

/** @type {(selector: string | undefined, object: any, known: string[]) => Handlers} */
function handlersOf(selector, object, known) {
  if (Object(object) !== object) throw new TypeError("The handlers must be an object.");
  const names = known.filter((name) => object[name] !== undefined);
  const wrong = names.find((name) => typeof object[name] !== "function");
  if (wrong) throw new TypeError(`The handler "${wrong}" must be a function.`);
  return { selector, names, object };
}

/** One page on its way through. */
class Rewrite {
  #id;
  #handlers;
  /** Each open element that a handler has had, by its place. @type {Map<number, { about: About, endings: Function[] }>} */
  #open = new Map();

  /**
   * @param {Handlers[]} handlers
   * @param {string} charset
   */
  constructor(handlers, charset) {
    this.#handlers = handlers;
    this.#id = op_rewriter_open(handlers.map(({ selector, names }) => ({ selector, names })), charset);
  }

  /** @param {Uint8Array} piece Empty at the end. */
  async #rewrite(piece) {
    const edits = [];
    /** Several selectors may match one token, and each sees what the last has done. @type {{ key: string, about: About }} */
    let last = { key: "", about: [] };
    for (const [kind, index, place, about] of JSON.parse(op_rewriter_read(this.#id, piece))) {
      const key = `${kind} ${place} ${about}`;
      if (key !== last.key) last = { key, about: Object.assign(about, { removed: this.#open.values().some((it) => it.about.isEmptied) }) };
      if (kind === "element" && about[3] && !this.#open.has(place)) this.#open.set(place, { about, endings: [] });
      const call = new Call(last.about, (handler) => this.#open.get(place)?.endings.push(handler));
      const { object } = this.#handlers[index];
      for (const handler of kind === "endTag" ? this.#close(place, last.about) : [object[kind]]) {
        const result = handler.call(object, new TOKENS[kind](call));
        if (result) await result;
      }
      edits.push(await call.end());
    }
    return op_rewriter_edit(this.#id, piece, JSON.stringify(edits));
  }

  /** Gives what `onEndTag` was given. @type {(place: number, tag: About) => Function[]} */
  #close(place, tag) {
    const element = this.#open.get(place);
    this.#open.delete(place);
    if (element) tag[0] = element.about[0];
    return element?.endings ?? [];
  }

  /** @param {Chunks} chunks */
  async *output(chunks) {
    try {
      for (let chunk = await chunks.read(); chunk; chunk = await chunks.read()) {
        for (let at = 0; at < chunk.length; at += PIECE) yield this.#rewrite(chunk.slice(at, at + PIECE));
      }
      yield this.#rewrite(new Uint8Array());
    } catch (error) {
      chunks.cancel(error);
      throw error;
    } finally {
      op_rewriter_close(this.#id);
    }
  }
}

export class HTMLRewriter {
  /** @type {Handlers[]} */
  #handlers = [];

  /** @type {(selector: string, handlers: object) => this} */
  on(selector, handlers) {
    op_check_selector(`${selector}`);
    this.#handlers.push(handlersOf(`${selector}`, handlers, ["element", "comments", "text"]));
    return this;
  }

  /** @param {object} handlers */
  onDocument(handlers) {
    this.#handlers.push(handlersOf(undefined, handlers, ["doctype", "comments", "text", "end"]));
    return this;
  }

  /** @param {Response} response */
  transform(response) {
    if (!(response instanceof Response)) throw new TypeError("transform() takes a Response.");
    const content = contentOf(response);
    if (!content) return new Response(null, response);
    const charset = /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(response.headers.get("content-type") ?? "")?.[1] ?? "utf-8";
    const [rewrite, source] = [new Rewrite([...this.#handlers], charset), content.take()];
    const chunks = typeof source === "object" && "read" in source ? source : chunksOf(source);
    const output = rewrite.output(chunks);
    const body = new ReadableStream(
      {
        type: "bytes",
        async pull(controller) {
          for (let next = await output.next(); !next.done; next = await output.next()) {
            if (next.value.length > 0) return controller.enqueue(next.value);
          }
          closeBytes(controller);
        },
        cancel(reason) {
          chunks.cancel(reason);
          void output.return();
        },
      },
      // As in workerd, the handlers begin before anyone reads.
      { highWaterMark: PIECE },
    );
    declareLength(body, undefined);
    const rewritten = new Response(body, response);
    rewritten.headers.delete("content-length");
    return rewritten;
  }

  get [Symbol.toStringTag]() {
    return "HTMLRewriter";
  }
}
