// A body as a ReadableStream. Most are only passed on, as in `new Response(response.body, response)`, and the
// streams module takes longer to load than the rest of such a request. So until something has loaded it, a body's
// stream is a Proxy of an empty shell, which is filled when anything first looks at it.

import { isInstance, loaded, streams } from "ext:workers/lazy.js";

/** @import { Chunks, Source } from "ext:web/source.js" */

/** Its subclasses put their private fields on any object. A WeakMap would slow every collection. */
export class Itself {
  /** @param {object} object */
  constructor(object) {
    return object;
  }
}

/** The handler of one such Proxy. */
class Unopened {
  isTaken = false;
  isOpen = false;
  /** @type {any} */
  stream = new Marked(new Proxy({}, /** @type {object} */ (this)), this);

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  /** @param {object} shell */
  #open(shell) {
    const { fill, take } = streams();
    // From here on the Proxy has no traps.
    Object.setPrototypeOf(this, null).isOpen = true;
    fill(shell, this.stream, this.source);
    if (this.isTaken) take(this.stream);
  }

  static {
    for (const name of Object.getOwnPropertyNames(Reflect)) {
      const carryOut = Reflect.get(Reflect, name);
      /** @type {(this: Unopened, shell: object, ...rest: unknown[]) => unknown} */
      function trap(shell, ...rest) {
        this.#open(shell);
        return carryOut(shell, ...rest);
      }
      Reflect.set(this.prototype, name, trap);
    }
  }
}

class Marked extends Itself {
  #handler;

  /**
   * @param {object} proxy
   * @param {Unopened} handler
   */
  constructor(proxy, handler) {
    super(proxy);
    this.#handler = handler;
  }

  /** @param {any} value */
  static unopened(value) {
    return Object(value) === value && #handler in value && !value.#handler.isOpen ? value.#handler : undefined;
  }
}

/**
 * @param {Source} source
 * @returns {ReadableStream}
 */
export const streamOf = (source) => (loaded.ReadableStream ? streams().streamOf(source) : new Unopened(source).stream);

/** @param {unknown} value */
export const isReadable = (value) => Marked.unopened(value) !== undefined || isInstance(value, loaded.ReadableStream);

/** @type {(stream: ReadableStream) => boolean} */
export const isDisturbed = (stream) => Marked.unopened(stream)?.isTaken ?? streams().isDisturbed(stream);

/** @type {(stream: ReadableStream) => boolean} */
export const isLocked = (stream) => Marked.unopened(stream)?.isTaken ?? stream.locked;

/** @type {(stream: ReadableStream) => Source | undefined} What it would read, if `streamOf` made it. */
export const sourceOf = (stream) => Marked.unopened(stream)?.source ?? streams().sourceOf(stream);

/**
 * Locks an unread stream for good, and gives what is behind it.
 * @param {ReadableStream} stream
 * @returns {Source | Chunks}
 */
export function take(stream) {
  const unopened = Marked.unopened(stream);
  if (!unopened) return streams().take(stream);
  unopened.isTaken = true;
  return unopened.source;
}
