# shellcheck shell=bash
# Puts the pinned toolchain on PATH and the build cache outside the checkout.
# Source it before calling cargo by hand: `. scripts/env.sh`.

EDGELAB_CACHE=${EDGELAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/edgelab}
EDGELAB_TOOLCHAIN=$EDGELAB_CACHE/toolchain
export EDGELAB_CACHE EDGELAB_TOOLCHAIN

# Debian keeps BIRD in sbin, which is not on an ordinary user's PATH.
export PATH=$EDGELAB_TOOLCHAIN/bin:$PATH:/usr/sbin:/sbin
export CARGO_TARGET_DIR=$EDGELAB_CACHE/target

# libnode needs the toolchain's C++ library, so the toolchain's gcc compiles and links.
export CC=$EDGELAB_TOOLCHAIN/bin/${HOSTTYPE}-conda-linux-gnu-gcc
export CXX=$EDGELAB_TOOLCHAIN/bin/${HOSTTYPE}-conda-linux-gnu-g++
export AR=$EDGELAB_TOOLCHAIN/bin/${HOSTTYPE}-conda-linux-gnu-ar
export "CARGO_TARGET_${HOSTTYPE^^}_UNKNOWN_LINUX_GNU_LINKER=$CC"

# Made by scripts/setup. Without it the `v8` crate downloads a library of its own.
export RUSTY_V8_ARCHIVE=$EDGELAB_TOOLCHAIN/lib/librusty_v8.a

# Two unstable cargo features on a stable compiler: `build-std` for the XDP program, and
# `feature-unification`, so that `cargo test -p ONE` reuses the workspace's build.
export RUSTC_BOOTSTRAP=1
