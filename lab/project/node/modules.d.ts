// Node's own files, which scripts/node-modules.js packs beside these.

declare module "node:edgelab/lib/*" {
  const exports: any;
  export default exports;
}
