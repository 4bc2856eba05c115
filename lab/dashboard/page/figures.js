// How numbers are written.

/** @param {number} ms */
export function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

/** @param {number} value */
export const percent = (value) => `${Math.max(value, 0.1).toFixed(value < 10 ? 1 : 0)}%`;

/** @param {number} value A load or a capacity. */
export const amount = (value) => String(value < 100 ? Number(value.toPrecision(2)) : Math.round(value));

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms Since the dashboard started. */
export function clock(ms) {
  const whole = Math.round(Math.abs(ms));
  const seconds = ((whole % 60_000) / 1000).toFixed(3).padStart(6, "0");
  return `${ms < 0 ? "−" : ""}${Math.floor(whole / 60_000)}:${seconds}`;
}
