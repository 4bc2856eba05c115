// RSA's two signatures and OAEP, with keys in every form. Node made the key, PSS and SEALED.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const hex = (b) => new Uint8Array(b).toHex();
const utf8 = (s) => new TextEncoder().encode(s);
const decode = (b) => new TextDecoder().decode(b);
const { subtle } = crypto;
const JWK = {
  kty: "RSA",
  n: "ofN9nJhcdK_dfdJkKOU5Zf8byYMUfKY_lwjy9LPVRLJdlnIr2LAHi9vZB1tmp9FLp_7ypIWM1cIK4aeK3ErWmCnlm4QanqSgK1S_pauOKbE4Kxv_t0XAxCFsdD-TzxQI_erabh5hzOyXNm3HH9gRqGfx6tMOBIA53tBmCXdoCrs",
  e: "AQAB",
  d: "jOjMvDmdCDIUZ2ttll-Lh4Fl7flNE_-aiJFSwzLNNw5ye3ovSEQw7LGGre4K7a0fRLaA7ED-_uXsjdY27eF3wF8v5fFU_lZCu1SCfJw_SvXqiIm1pSc6ucyTsLpsOh2wsnfSTh_uUW0yJqslwkcLxw8GBIyoEamCrfPjPHCiSRE",
  p: "zAQsXDuMsZY19BD2NGJe58o2TNzeCVIV-hXN42fE7cq7TCzmzPX1WbH2C2VlrRtl1MYE6u_-V4-_eDMnSfb7fw",
  q: "yzdwWnkGftrdk-iIMnSNbY8KtTHroU2IwmGJFokho4hKkqkVj-m9SRcRSurwEKmIu64KnmftvzIe4lE2i3B-xQ",
  dp: "p4NptRWEMTBn_o2KynpW-LUVHslfWoHW36_VjLngfWsvnJ1lqLbvjIVNxA-ui5NqamlpEkqaKOUzzosZ4GZ2Gw",
  dq: "kNzeTMBFbxyaI5v5qu4G-3iii3QgooXg3aAl11i-EBNSBaZe5o4bDwVQoHVF2Lrh69gvXah8hHU4KuD13wS8eQ",
  qi: "TrDDjb0eAuqzltM3UNNdoZSEdY5hXoNW4C_V6UvN9EfBjnM4rPktO6MXG_yV_yTBwDjlKYjm8JrziLeUT95J1w",
};
const PSS =
  "2944717bcd124aa8bbca510c395fba4f0e1a0c7c2933a381e3c8c2b2b98edc7365abcb9027c2d5249981d050b9c0a9124d4a5ce14941507714ad314cfdfbeac1706a94f0a84853857c718a0be90898a9d15abccce8a145e67792cbff96e8ca732e25764dbecefb84b42003f83d20d21be4431a37568462886df54e9df9042c96";
const SEALED =
  "1e58ab97af0606054114ef9e6a81a3da993dd90e239aca79b9022f44c301047a172f6288915d3bfde0345c777c9667dd92c46895bc827f0e41a8b0d569ecb30f2281e896fae0bfcfe47680749065dff44c74318bfb54c4f0852900e0e6a4ce094e7ce4f578efdbcb0eded4c6965d5064ac2cc0a2e3086806ebc73f1e8480432e";

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const message = utf8("message");
    const keys = async (name, hash, [secretUse, publicUse]) => [
      await subtle.importKey("jwk", JWK, { name, hash }, true, [secretUse]),
      await subtle.importKey("jwk", { kty: "RSA", n: JWK.n, e: JWK.e }, { name, hash }, true, [publicUse]),
    ];
    const pkcs1 = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
    let [secret, known] = await keys(pkcs1.name, pkcs1.hash, ["sign", "verify"]);
    const [pkcs8, spki] = [await subtle.exportKey("pkcs8", secret), await subtle.exportKey("spki", known)];
    secret = await subtle.importKey("pkcs8", pkcs8, pkcs1, true, ["sign"]);
    known = await subtle.importKey("spki", spki, pkcs1, true, ["verify"]);
    out.forms = [hex(await subtle.digest("SHA-256", pkcs8)), hex(spki), await subtle.exportKey("jwk", secret)];
    out.algorithm = { ...known.algorithm, publicExponent: [...new Uint8Array(known.algorithm.publicExponent)] };
    const signature = await subtle.sign(pkcs1, secret, message);
    out.pkcs1 = [
      hex(signature),
      await subtle.verify(pkcs1, known, signature, message),
      await subtle.verify(pkcs1, known, signature.slice(1), message),
    ];
    [secret, known] = await keys("RSA-PSS", "SHA-256", ["sign", "verify"]);
    const pss = (saltLength) => ({ name: "RSA-PSS", saltLength });
    out.pss = [
      await subtle.verify(pss(20), known, Uint8Array.fromHex(PSS), message),
      await subtle.verify(pss(32), known, Uint8Array.fromHex(PSS), message),
      hex(await subtle.sign(pss(0), secret, message)),
      await attempt(() => subtle.sign(pss(500), secret, message)),
    ];
    [secret, known] = await keys("RSA-OAEP", "SHA-1", ["decrypt", "encrypt"]);
    const oaep = { name: "RSA-OAEP", label: Uint8Array.of(255) };
    out.oaep = [
      decode(await subtle.decrypt(oaep, secret, Uint8Array.fromHex(SEALED))),
      decode(await subtle.decrypt(oaep, secret, await subtle.encrypt(oaep, known, message))),
      await attempt(() => subtle.decrypt("RSA-OAEP", secret, Uint8Array.fromHex(SEALED))),
      await attempt(() => subtle.encrypt(oaep, known, new Uint8Array(100))),
    ];
    const generate = (modulusLength) =>
      subtle.generateKey({ ...pkcs1, modulusLength, publicExponent: Uint8Array.of(1, 0, 1) }, false, [
        "sign",
        "verify",
      ]);
    const pair = await generate(1024);
    out.generated = [
      pair.publicKey.algorithm.modulusLength,
      await subtle.verify(pkcs1, pair.publicKey, await subtle.sign(pkcs1, pair.privateKey, message), message),
    ];
    out.vast = await attempt(() => generate(32768));
    out.junk = await attempt(() => subtle.importKey("pkcs8", spki, pkcs1, true, ["sign"]));
    return Response.json(out);
  },
};
