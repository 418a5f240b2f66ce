// Sentences that end in a link to a step or to another run.

import { button, link } from "./dom.js";

/** @import { Channel } from "./channel.js" */

/**
 * @param {number} idx
 * @param {Channel} channel
 */
export const stepLink = (idx, channel) => button("link", () => channel.goTo(idx), `step ${idx}`);

/**
 * @param {Note} note
 * @param {Channel} channel
 */
export function noteParts({ text, step, run }, channel) {
  if (run) return [text, " ", link(run.to, "", run.text), "."];
  return step === null ? [text] : [text, " ", stepLink(step, channel), "."];
}
