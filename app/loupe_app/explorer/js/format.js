// The browser's half of `loupe_core/formatting.py`: formatting 100,000 rows beforehand would double what is sent.

const fixed = (value, digits) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" });

export const number = (value) => fixed(value, 0);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 999.5) return `${ms > 0 && ms < 10 ? Number(ms.toPrecision(2)) : number(ms)} ms`;
  if (ms < 99950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function cost(usd, unpricedCalls) {
  if (usd === null) return unpricedCalls ? "no price" : "";
  const size = Number(Math.abs(usd).toFixed(10));
  const digits = size > 0 && size < 0.1 ? Math.min(8, 1 - Math.floor(Math.log10(size))) : 2;
  return `$${fixed(Number(size.toFixed(digits)), digits)}${unpricedCalls ? "+" : ""}`;
}

export function tokens(count) {
  if (count === null) return "";
  return count < 1e6 ? number(count) : count.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

// A time on an axis, with as many digits as tell it from a neighbour `step` milliseconds away.
export function tick(ms, step) {
  if (ms === 0) return "0";
  const digits = (unit) => Math.max(0, Math.ceil(-Math.log10(step / unit) - 1e-9));
  if (ms < 1000 && step < 100) return `${fixed(ms, digits(1))} ms`;
  if (step < 60000 && ms < 120000) return `${fixed(ms / 1000, digits(1000))} s`;
  const seconds = ((ms % 60000) / 1000).toFixed(digits(1000)).replace(/^\d\b/, "0$&");
  const minutes = Math.floor(ms / 60000);
  return minutes < 60 ? `${minutes}:${seconds}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}
