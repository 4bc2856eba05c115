// ECDSA, ECDH, Ed25519 and X25519, with keys in every form. Node made the keys and signatures.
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
const { subtle } = crypto;
const KEYS = {
  "P-256": {
    jwk: {
      kty: "EC",
      x: "-iERpg_vqbdgjpNmG1aOXuwAlvZruq6aN1UYor56Qgs",
      y: "GGHoQuIuILOU7ivKhU3f5OmmVud6rgPzdxO0brKpCmc",
      crv: "P-256",
      d: "7nKrV34Q0t_mPeX4ZK4JOaqgrZGHQlEtjPqwQNZ211o",
    },
    signature:
      "4e9452b04a33fae3253232384d8cfd3b8685d4ae80ca2f179fe12e69de6709dc4e3da1b1cd7a37872f15be4181200052090a9406b912e490ecbf4a03178e38eb",
  },
  "P-384": {
    jwk: {
      kty: "EC",
      x: "_t7jQf7-vaBWzl48GNVXWM-OHpc_MhoN3ECFKQRYnYoBXAIdkrqMh5B7WANngoND",
      y: "bfq9LN3VBAAVnaxhHNl3g0_lpOisWgvkUGhr7wWnQ0mgNff5yptnXrpJ61iObTmT",
      crv: "P-384",
      d: "qgnjLR_3J8QYnnhtz6XReZpLBpUveAbPaWmetrSXe9dXt67qYAr5gD-W9yCPDfb0",
    },
    signature:
      "7a077a280dd6bb165cef9892ea6c20dd0acdcdb041e5f5a139b465326742da0321d2a209b6285acbad07bf081aeb98fd630a425adf78be7d7be6a8d5afbaac8ef1edf581339712e52cbfecce7220c4755d37ca4a2e390ccf04c5400e3384101f",
  },
  "P-521": {
    jwk: {
      kty: "EC",
      x: "AGg7Qp42rdWlUx6Q7zQV0LVdFZJodP5gK2YDz-r0x3RvGLAlPx4A8aJsdsN0Fy5_vMedceF9NRlS09vU0msACb3u",
      y: "ARNGNW5jJvY1SilYPzlmm-ux_eMDTxkuUfHygTpYYhfjI9UVfuA3U8TIm-qrT4fuytQsZasat-BzhIE0GfSmqYOF",
      crv: "P-521",
      d: "AaaW_DomjMfXr17_egXH7cdxUqX883d5n55bwFEc5y9q_5VaiyY4yjmlVGkBdTWW6HVzwuDj7OamgIaB5Cdtwn6x",
    },
    signature:
      "00b1c21a62b7179b916a5daf39e6b48689b0033b7cbf6b004f06ceb1c7e834588b9f97cf1082c1d409bd956824cb1131171a0b96227e0405d1226742a12d4955254b0065f489401bbb3d45a3cbeb9c3598b76054b030df8a6d60c2e35b9bd37ffe761968f9690bb4c6064d77c0dbefbc969b27ad5aa98d3a5165d57bfe3575e4880cf634",
  },
  Ed25519: {
    jwk: {
      kty: "OKP",
      crv: "Ed25519",
      x: "UY_UROVetaJaoUa_FocnM_g3Uvph-NmWoTcprY1CWIQ",
      d: "l9allhTHKQjRP_KAPhKqr6jDcLap09XM5BEsrE65yuk",
    },
    signature:
      "4870e507cc9c1abe6a77c5743963ed53f5453e152a2066b977d6dafc0c5b3d64a975e019d85b3cfba852091f2e531f32c287022c81eb8e26b116cdf372490a06",
  },
  X25519: {
    jwk: {
      kty: "OKP",
      crv: "X25519",
      x: "U-LzeBxryxd5IdsjfP_Bi-Bf_fcckJv_iRET6c8VMg0",
      d: "CG57qn3mci2ONc2QI5Ln1LfnKpD3FJQOOANPTy7Tjlw",
    },
  },
};

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const message = utf8("message");
    for (const [curve, { jwk, signature }] of Object.entries(KEYS)) {
      const { d, ...publicJwk } = jwk;
      const nist = jwk.kty === "EC";
      const result = (out[curve] = {});
      if (signature) {
        const algorithm = nist ? { name: "ECDSA", namedCurve: curve, hash: "SHA-256" } : { name: curve };
        const pkcs8 = await subtle.exportKey("pkcs8", await subtle.importKey("jwk", jwk, algorithm, true, ["sign"]));
        const spki = await subtle.exportKey(
          "spki",
          await subtle.importKey("jwk", publicJwk, algorithm, true, ["verify"]),
        );
        const secret = await subtle.importKey("pkcs8", pkcs8, algorithm, true, ["sign"]);
        const known = await subtle.importKey("spki", spki, algorithm, true, ["verify"]);
        result.forms = [
          hex(pkcs8),
          hex(spki),
          hex(await subtle.exportKey("raw", known)),
          await subtle.exportKey("jwk", secret),
          known.algorithm,
        ];
        const own = await subtle.sign(algorithm, secret, message);
        const verify = (bytes, data) => attempt(() => subtle.verify(algorithm, known, bytes, data));
        result.verified = [
          await verify(Uint8Array.fromHex(signature), message),
          await verify(own, message),
          await verify(own, utf8("other")),
        ];
        result.junkKey = await attempt(() => subtle.importKey("spki", pkcs8, algorithm, true, ["verify"]));
      }
      if (curve !== "Ed25519") {
        const algorithm = nist ? { name: "ECDH", namedCurve: curve } : { name: curve };
        const secret = await subtle.importKey("jwk", jwk, algorithm, false, ["deriveBits"]);
        const known = await subtle.importKey("jwk", publicJwk, algorithm, true, []);
        const agree = (key, other, bits) =>
          attempt(async () => hex(await subtle.deriveBits({ ...algorithm, public: other }, key, bits)));
        result.shared = [
          await agree(secret, known, null),
          await agree(secret, known, 12),
          await agree(secret, known, 1024),
        ];
        const pair = await subtle.generateKey(algorithm, false, ["deriveBits"]);
        const sent = await subtle.importKey("raw", await subtle.exportKey("raw", pair.publicKey), algorithm, true, []);
        result.agreed = (await agree(secret, sent, 256)) === (await agree(pair.privateKey, known, 256));
        result.pair = [pair.publicKey, pair.privateKey].map((key) => [key.type, key.extractable, key.usages]);
      }
    }
    const sha1 = { name: "ECDSA", namedCurve: "P-521", hash: "SHA-1" };
    const pair = await subtle.generateKey(sha1, false, ["sign", "verify"]);
    out.shortHash = await subtle.verify(
      sha1,
      pair.publicKey,
      await subtle.sign(sha1, pair.privateKey, message),
      message,
    );
    out.offCurve = await attempt(() =>
      subtle.importKey("raw", new Uint8Array(65).fill(4), { name: "ECDH", namedCurve: "P-256" }, true, []),
    );
    out.noSuchCurve = await attempt(() => subtle.generateKey({ name: "ECDSA", namedCurve: "P-1" }, true, ["sign"]));
    return Response.json(out);
  },
};
