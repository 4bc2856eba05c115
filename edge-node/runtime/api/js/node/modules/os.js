// The machine that workerd describes. What it has no true answer for, such as memory or load, is left to throw.

export default {
  arch: () => "x64",
  availableParallelism: () => 1,
  endianness: () => "LE",
  homedir: () => "/tmp/",
  hostname: () => "localhost",
  machine: () => "x86_64",
  platform: () => "linux",
  tmpdir: () => "/tmp/",
  type: () => "Linux",
};
