// What an HTMLRewriter's handlers are given. Each method notes an edit, by its name in lol-html.

import { isReadable } from "ext:web/body_stream.js";
import { Response } from "ext:workers/response.js";

/** @typedef {[method: string, text: string | Promise<string>, second: string, isHtml: boolean]} Edit */
/** @typedef {any[] & { removed?: boolean, isEmptied?: boolean }} About What src/web/rewriter.rs says of a token, and what handlers have done. */
/** @typedef {{ html?: boolean }} Options */

/** One call of a handler. */
export class Call {
  /** @type {Edit[] | undefined} Gone once the handler has returned. */
  #edits = [];
  #about;

  /**
   * @param {About} about
   * @param {(handler: Function) => void} onEndTag
   */
  constructor(about, onEndTag) {
    this.#about = about;
    this.onEndTag = onEndTag;
  }

  get about() {
    if (this.#edits) return this.#about;
    throw new TypeError(
      "This content token is no longer valid. Content tokens are only valid during the execution of the relevant content handler.",
    );
  }

  /** @type {(method: string, content?: unknown, options?: Options, second?: string) => void} */
  edit(method, content = "", options, second = "") {
    this.about.removed ||= /^(remove|replace|remove_and_keep_content)$/.test(method);
    this.about.isEmptied ||= /^(remove|replace|set_inner_content)$/.test(method);
    const body = isReadable(content) ? new Response(content) : content;
    const text = body instanceof Response ? body.text() : `${body}`.toWellFormed();
    this.#edits?.push([method, text, second.toWellFormed(), Boolean(options?.html)]);
  }

  async end() {
    const edits = this.#edits ?? [];
    this.#edits = undefined;
    for (const edit of edits) if (typeof edit[1] !== "string") edit[1] = await edit[1];
    return edits;
  }
}

/** @type {(token: Token) => Call} */
let callOf;

class Token {
  #call;

  static {
    callOf = (token) => token.#call;
  }

  /** @param {Call} call */
  constructor(call) {
    this.#call = call;
  }

  get [Symbol.toStringTag]() {
    return this.constructor.name;
  }
}

/** @type {<T extends Token>(token: T, ...edit: Parameters<Call["edit"]>) => T} */
const edited = (token, ...edit) => (callOf(token).edit(...edit), token);

/** @type {(what: string, text: string, forbidden: RegExp) => string} */
function checked(what, text, forbidden) {
  if (forbidden.test(text)) throw new TypeError(`Parser error: ${JSON.stringify(text)} cannot be ${what}.`);
  return text;
}

/** @param {string} name */
const lowerCase = (name) => `${name}`.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** @type {(tag: Token, name: string) => void} */
function rename(tag, name) {
  callOf(tag).about[0] = lowerCase(checked("a tag's name", `${name}`, /^(?![a-z])|[\t\n\f\r />]/i));
  edited(tag, "rename", name);
}

class Removable extends Token {
  /** @type {(content: unknown, options?: Options) => this} */
  before(content, options) {
    return edited(this, "before", content, options);
  }

  /** @type {(content: unknown, options?: Options) => this} */
  after(content, options) {
    return edited(this, "after", content, options);
  }

  remove() {
    return edited(this, "remove");
  }
}

class Replaceable extends Removable {
  get removed() {
    return callOf(this).about.removed ?? false;
  }

  /** @type {(content: unknown, options?: Options) => this} */
  replace(content, options) {
    return edited(this, "replace", content, options);
  }
}

class Element extends Replaceable {
  /** @returns {[name: string, value: string][]} */
  get #attributes() {
    return callOf(this).about[1];
  }

  /** @returns {string} */
  get tagName() {
    return callOf(this).about[0];
  }

  set tagName(name) {
    rename(this, name);
  }

  get attributes() {
    return this.#attributes.map((pair) => [...pair]).values();
  }

  get namespaceURI() {
    return callOf(this).about[2];
  }

  /** @param {string} name */
  getAttribute(name) {
    return this.#attributes.find(([known]) => known === lowerCase(name))?.[1] ?? null;
  }

  /** @param {string} name */
  hasAttribute(name) {
    return this.getAttribute(name) !== null;
  }

  /** @type {(name: string, value: string) => this} */
  setAttribute(name, value) {
    const lower = lowerCase(checked("an attribute's name", `${name}`, /^$|[\t\n\f\r />=]/));
    const at = this.#attributes.findIndex(([known]) => known === lower);
    this.#attributes[at < 0 ? this.#attributes.length : at] = [lower, `${value}`];
    return edited(this, "set_attribute", name, {}, `${value}`);
  }

  /** @param {string} name */
  removeAttribute(name) {
    callOf(this).about[1] = this.#attributes.filter(([known]) => known !== lowerCase(name));
    return edited(this, "remove_attribute", `${name}`);
  }

  /** @type {(content: unknown, options?: Options) => this} */
  prepend(content, options) {
    return edited(this, "prepend", content, options);
  }

  /** @type {(content: unknown, options?: Options) => this} */
  append(content, options) {
    return edited(this, "append", content, options);
  }

  /** @type {(content: unknown, options?: Options) => this} */
  setInnerContent(content, options) {
    return edited(this, "set_inner_content", content, options);
  }

  removeAndKeepContent() {
    return edited(this, "remove_and_keep_content");
  }

  /** @param {(tag: EndTag) => unknown} handler */
  onEndTag(handler) {
    if (typeof handler !== "function") throw new TypeError("onEndTag() takes a function.");
    if (!callOf(this).about[3]) throw new TypeError("Parser error: No end tag.");
    callOf(this).onEndTag(handler);
  }
}

class EndTag extends Removable {
  /** @returns {string} */
  get name() {
    return callOf(this).about[0];
  }

  set name(name) {
    rename(this, name);
  }
}

class Comment extends Replaceable {
  /** @returns {string} */
  get text() {
    return callOf(this).about[0];
  }

  set text(text) {
    edited(this, "set_text", (callOf(this).about[0] = checked("a comment", `${text}`, /-->/)));
  }
}

class Text extends Replaceable {
  get text() {
    return callOf(this).about[0];
  }

  get lastInTextNode() {
    return callOf(this).about[1];
  }
}

class Doctype extends Token {
  get name() {
    return callOf(this).about[0];
  }

  get publicId() {
    return callOf(this).about[1];
  }

  get systemId() {
    return callOf(this).about[2];
  }
}

class DocumentEnd extends Token {
  /** @type {(content: unknown, options?: Options) => this} */
  append(content, options) {
    return edited(this, "append", content, options);
  }
}

/** By the name of the handler. @type {Record<string, typeof Token>} */
export const TOKENS = { element: Element, endTag: EndTag, comments: Comment, text: Text, doctype: Doctype, end: DocumentEnd };
