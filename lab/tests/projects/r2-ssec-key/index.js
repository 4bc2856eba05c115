const ssecKey = "ab".repeat(32);

export default {
  async fetch(request, { BUCKET }) {
    const read = (key, options) => BUCKET.get(key, options).then((object) => object.text(), () => "refused");
    await BUCKET.put("whole", "a secret", { ssecKey: new Uint8Array(32).fill(0xab) });
    const upload = await BUCKET.createMultipartUpload("parts", { ssecKey });
    const resumed = BUCKET.resumeMultipartUpload("parts", upload.uploadId);
    const keyless = await resumed.uploadPart(1, "plain").catch(() => "refused");
    const parts = [await upload.uploadPart(1, "a".repeat(5 << 20)), await resumed.uploadPart(2, "bc", { ssecKey })];
    const { size } = await resumed.complete(parts);
    return Response.json({
      whole: [await read("whole", { ssecKey }), await read("whole"), await read("whole", { ssecKey: "0".repeat(64) })],
      md5: (await BUCKET.head("whole")).ssecKeyMd5,
      parts: [keyless, size, await read("parts", { ssecKey, range: { suffix: 4 } })],
    });
  },
};
