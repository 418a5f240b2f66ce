// The cells of a step's row, in the waterfall and in the diff.

import { classes, element, icon, kindBadge, withAttributes } from "./dom.js";
import { cost, duration, number, plural, tokens } from "./format.js";

/** @import { Timeline } from "./timeline.js" */

const DEEPEST_INDENT = 10;

/**
 * @param {StepRows} rows
 * @param {number} row
 * @param {{caret?: Child, flags?: Child}} [extras]
 */
export function nameCell(rows, row, { caret = null, flags = [] } = {}) {
  const depth = rows.depth[row];
  const indent = element("span", "indent", depth > DEEPEST_INDENT && `depth ${number(depth)}`);
  indent.style.setProperty("--depth", String(Math.min(depth, DEEPEST_INDENT)));
  const failed = rows.error[row] !== null && flag("failed", rows.error[row], icon("error"));
  const leftOut = rows.left_out[row] && flag("left-out", "Not counted. The step's panel says why.", rows.left_out[row]);
  const clock = rows.wrong_clock[row] && flag("left-out", "Its times do not fit the run.", "wrong clock");
  const label = withAttributes(element("span", "label", rows.label[row]), { title: rows.label[row] });
  return element("span", "name", indent, caret, kindBadge(rows.kind[row]), label, failed, leftOut, clock, flags);
}

/**
 * @param {string} className
 * @param {string} title
 * @param {...Child} children
 */
export function flag(className, title, ...children) {
  return withAttributes(element("span", `flag ${className}`, ...children), { title, role: "img", "aria-label": title });
}

/**
 * @param {TreeRows} rows
 * @param {number} row
 */
export function hiddenFlags(rows, row) {
  const [below, errors] = [rows.descendants[row], rows.errors_below[row]];
  return [
    flag("hidden-steps", `${plural(below, "step")} inside`, `+${number(below)}`),
    errors > 0 && flag("failed hidden-errors", `${plural(errors, "error")} inside`, icon("error"), number(errors)),
  ];
}

/**
 * @param {StepRows} rows
 * @param {number} row
 * @param {Timeline} timeline
 */
export function stepBar(rows, row, timeline) {
  const start = rows.start_ms[row];
  const className = classes("bar", `kind-${rows.kind[row]}`, rows.error[row] !== null && "failed");
  return timeline.bar(className, start, start + rows.duration_ms[row]);
}

/**
 * @param {StepRows} rows
 * @param {number} row
 */
export const durationCell = (rows, row) => element("span", "figure", duration(rows.duration_ms[row]));

/**
 * @param {TreeRows} rows
 * @param {number} row
 */
export function usageCells(rows, row) {
  const [unpriced, withoutUsage] = [rows.unpriced_calls[row], rows.calls_without_usage[row]];
  const gaps = [
    unpriced && `${plural(unpriced, "call")} with no price`,
    withoutUsage && `${plural(withoutUsage, "call")} with no token counts`,
  ].filter(Boolean);
  const amount = cost(rows.total_cost_usd[row], unpriced, withoutUsage);
  const price = element("span", classes("figure", gaps.length && "unpriced"), amount);
  return [
    element("span", "figure", tokens(rows.total_tokens[row])),
    withAttributes(price, { title: gaps.join(", ") || null }),
  ];
}
