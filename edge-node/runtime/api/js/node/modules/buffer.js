import { packed } from "ext:node/load.js";

const lib = packed("buffer");

/** Node has removed it, but workerd has it, and packages read its prototype as they load. @param {number} size */
function SlowBuffer(size) {
  return lib.Buffer.alloc(size);
}
SlowBuffer.prototype = lib.Buffer.prototype;

const { atob, btoa, constants, isAscii, isUtf8, kMaxLength, kStringMaxLength, Blob, Buffer, File } = lib;

export default Object.defineProperty(
  { atob, btoa, constants, isAscii, isUtf8, kMaxLength, kStringMaxLength, Blob, Buffer, File, SlowBuffer },
  "INSPECT_MAX_BYTES",
  /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(lib, "INSPECT_MAX_BYTES")),
);
