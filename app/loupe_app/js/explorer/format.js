// The browser's half of `loupe_core/reports/formatting.py`: formatting 100,000 rows beforehand would double what is sent.

const FORMATS = Array.from({ length: 9 }, (_, digits) => {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en-US", { ...options, roundingMode: "halfEven" });
});

/**
 * Given the exact decimal expansion, this rounds just as Python does.
 * @param {number} value
 * @param {number} digits
 */
const fixed = (value, digits) => FORMATS[digits].format(/** @type {`${number}`} */ (value.toFixed(40)));

/** @param {number} value */
export const number = (value) => fixed(value, 0);
/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${ms > 0 && ms < 10 ? Number(ms.toPrecision(2)) : number(ms)} ms`;
  if (ms < 99950) return `${fixed(ms / 1000, ms < 9995 ? 2 : 1)} s`;
  const seconds = Number(fixed(ms / 1000, 0).replaceAll(",", ""));
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * @param {number | null} usd
 * @param {number} unpricedCalls
 * @param {number} callsWithoutUsage
 */
export function cost(usd, unpricedCalls, callsWithoutUsage) {
  if (usd === null) return unpricedCalls ? "no price" : callsWithoutUsage ? "no usage" : "";
  const size = Number(Math.abs(usd).toFixed(10));
  const digits = size > 0 && size < 0.1 ? Math.min(8, 1 - Math.floor(Math.log10(size))) : 2;
  return `$${fixed(size, digits)}${unpricedCalls || callsWithoutUsage ? "+" : ""}`;
}

/** @param {number | null} count */
export function tokens(count) {
  if (count === null) return "";
  return count < 1e6
    ? number(count)
    : count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * A time on an axis, with enough digits to differ from the next one, `step` milliseconds away.
 * @param {number} ms
 * @param {number} step
 */
export function tick(ms, step) {
  if (ms === 0) return "0";
  /** @param {number} unit */
  const digits = (unit) => Math.min(8, Math.max(0, Math.ceil(-Math.log10(step / unit) - 1e-9)));
  if (ms < 1000 && step < 100) return `${fixed(ms, digits(1))} ms`;
  if (step < 60000 && ms < 120000) return `${fixed(ms / 1000, digits(1000))} s`;
  const seconds = ((ms % 60000) / 1000).toFixed(digits(1000)).replace(/^\d\b/, "0$&");
  const minutes = Math.floor(ms / 60000);
  return minutes < 60
    ? `${minutes}:${seconds}`
    : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}
