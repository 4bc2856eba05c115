# The pinned toolchain. scripts/setup adds the C++ compiler for this machine's architecture.
# Node is here for its libnode, which must be on the V8 branch of the `v8` crate.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust=1.95.0
  - rust-src=1.95.0
  - nodejs=26.10.0
  - esbuild=0.28.0
