// As much of ASN.1's DER as keys and signatures need, and PEM.

import { concat } from "ext:web/bytes.js";

export const [INTEGER, BITS, OCTETS, NULL, OID, SEQUENCE] = [2, 3, 4, 5, 6, 0x30];

/** @type {(tag: number, ...contents: Uint8Array[]) => Uint8Array} */
export function encode(tag, ...contents) {
  const body = concat(contents);
  const length = body.length < 0x80 ? [body.length] : body.length < 0x100 ? [0x81, body.length] : [0x82, body.length >> 8, body.length];
  return concat([Uint8Array.of(tag, ...length), body]);
}

/** @param {Uint8Array} magnitude */
export function integer(magnitude) {
  const start = magnitude.findIndex((byte, at) => byte !== 0 || at === magnitude.length - 1);
  return encode(INTEGER, new Uint8Array(magnitude[start] >> 7), magnitude.subarray(start));
}

/** The contents of each value in a row. @param {Uint8Array} bytes */
export function contentsOf(bytes) {
  const contents = [];
  for (let at = 0; at < bytes.length;) {
    const extra = bytes[at + 1] > 0x80 ? bytes[at + 1] - 0x80 : 0;
    const length = extra ? bytes.subarray(at + 2, at + 2 + extra).reduce((sum, byte) => sum * 256 + byte, 0) : bytes[at + 1];
    at += 2 + extra + length;
    if (!(at <= bytes.length)) throw new Error("The DER is cut short.");
    contents.push(bytes.subarray(at - length, at));
  }
  return contents;
}

/** @param {Uint8Array} sequence */
export const fieldsOf = (sequence) => contentsOf(contentsOf(sequence)[0]);

/** @type {(label: string, der: Uint8Array) => string} */
export const toPem = (label, der) => `-----BEGIN ${label}-----\n${der.toBase64().replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;

/** @type {(text: string) => [label: string, base64: string][]} */
export const blocksOf = (text) => Array.from(text.matchAll(/-----BEGIN ([A-Z ]+)-----([^]*?)-----END \1-----/g), ([, label, body]) => [label, body]);
