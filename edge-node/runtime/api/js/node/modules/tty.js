// A Worker has no terminal.

export default { isatty: () => false };
