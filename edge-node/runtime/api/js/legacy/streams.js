// The streams' constructors, before a Worker could make streams of its own.

import { IdentityTransformStream } from "ext:web/identity_stream.js";
import * as standard from "ext:web/streams.js";

/** @param {Function} Stream */
function withoutConstructor(Stream) {
  return new Proxy(Stream, {
    construct() {
      throw new Error(`new ${Stream.name}() needs the compatibility flag streams_enable_constructors.`);
    },
  });
}

export const ReadableStream = withoutConstructor(standard.ReadableStream);
export const WritableStream = withoutConstructor(standard.WritableStream);

export const TransformStream = new Proxy(standard.TransformStream, {
  construct(_, [transformer]) {
    if (transformer) {
      console.warn("A transformer is ignored without the flag transformstream_enable_standard_constructor.");
    }
    return new IdentityTransformStream();
  },
});
