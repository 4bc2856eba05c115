// A Worker has no files.

export default { existsSync: () => false };
