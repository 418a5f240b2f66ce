// One step for reading: a model call as a conversation, any other as its input and output.

import { channelOf, followSelection } from "./channel.js";
import { button, classes, element, fold, icon, kindBadge, setPressed, withAttributes } from "./dom.js";
import { plural } from "./format.js";
import { noteParts, stepLink } from "./notes.js";
import { card, copyButton, factList, valueBlock, valueCard } from "./values.js";

/** @import { Channel } from "./channel.js" */

const ROLES = ["system", "developer", "user", "assistant", "tool"];

/**
 * @param {HTMLElement} root
 * @param {StepData} step
 * @param {Component} component
 */
export function stepPanel(root, step, component) {
  const channel = channelOf(step.channel);
  /** @type {Record<string, () => Child[]>} */
  const views = {
    Details: () => details(step, channel),
    Raw: () => [valueCard("", "As stored", step.raw, { code: true })],
  };
  const body = withAttributes(element("div", "body"), { tabindex: 0, role: "region", "aria-label": "Step details" });
  const tabs = Object.keys(views).map((name) => button("control", () => show(name), name));
  /** @param {string} name */
  const show = (name) => {
    channel.memory.tab = name;
    for (const tab of tabs) setPressed(tab, tab.textContent === name);
    body.replaceChildren(element("div", "stack", views[name]()));
  };
  const title = withAttributes(element("h2", "", step.label), { title: step.label });
  const heading = [
    kindBadge(step.kind),
    title,
    element("span", "muted idx", `step ${step.idx}`),
    element("span", "spacer"),
  ];
  root.append(element("div", "toolbar", heading, element("span", "group", tabs)), body);
  show(channel.memory.tab ?? "Details");
  return followSelection(root, channel, component, step.idx);
}

/**
 * @param {StepData} step
 * @param {Channel} channel
 */
function details(step, channel) {
  const [inputName, outputName] = step.kind === "tool" ? ["Arguments", "Result"] : ["Input", "Output"];
  return [
    factList(step.facts),
    ...step.notes.map((one) => element("p", "note", noteParts(one, channel))),
    valueCard("error", [icon("error"), "Error"], step.error, { code: true }),
    ...(step.conversation ? conversation(step.conversation, channel) : []),
    valueCard("", inputName, step.input),
    valueCard("", outputName, step.output),
    step.missing && element("p", "note empty", step.missing),
    step.tools && fold("extra", "Tools offered", () => valueCard("", "Tools", step.tools)),
    step.attributes && fold("extra", "Attributes", () => valueCard("", "Attributes", step.attributes)),
    valueCard("command", "Send this call again", step.rerun, { code: true }),
  ];
}

/**
 * Messages come in stretches: new ones are open, and those that repeat the previous call are folded.
 * @param {Conversation} conversation
 * @param {Channel} channel
 */
function conversation({ stretches, previous, reply, provider_results: results }, channel) {
  /** @param {Message[]} messages */
  const cards = (messages) => messages.map((one) => message(one, channel));
  /** @param {Stretch} stretch */
  const folded = ({ messages, is_new: isNew, omitted }) => {
    const count = plural(messages.length + omitted, isNew ? "earlier message" : "message");
    const note =
      omitted > 0 && element("p", "note", `${plural(omitted, "older message")} in the download of this run.`);
    const from =
      !isNew &&
      previous !== null &&
      element("p", "muted", "Already sent or received in ", stepLink(previous, channel), ".");
    return fold("history", isNew ? count : `${count} of repeated history`, () => [from, note, ...cards(messages)]);
  };
  return [
    ...stretches.flatMap((stretch) => (stretch.is_open ? cards(stretch.messages) : [folded(stretch)])),
    reply && element("div", "divider", "Reply"),
    ...cards(reply ? [reply, ...results] : []),
  ];
}

/**
 * @param {Message} message
 * @param {Channel} channel
 */
function message({ role, tool, text, reasoning, calls }, channel) {
  const title = [element("span", "role", role === "tool" ? "tool result" : role), tool && element("code", "", tool)];
  return card(
    ROLES.includes(role) ? `role-${role}` : "",
    title,
    text,
    reasoning && fold("reasoning", "Reasoning", () => valueBlock(reasoning), !text && !calls.length),
    text && valueBlock(text),
    !text && !reasoning && !calls.length && element("div", "text muted", "Empty"),
    calls.map((call) => toolCall(call, channel)),
  );
}

/**
 * @param {ToolCall} call
 * @param {Channel} channel
 */
function toolCall({ name, arguments: given, step, result, error, note, is_unsure: isUnsure }, channel) {
  const heading = [
    kindBadge("tool"),
    element("code", "", name),
    step !== null && stepLink(step, channel),
    element("span", "spacer"),
  ];
  return element(
    "div",
    "call",
    element("header", "", heading, given && copyButton(given)),
    given && valueBlock(given, { code: true }),
    note && element("p", classes("remark", isUnsure && "unsure"), note),
    error &&
      element("div", "outcome error", element("header", "", icon("error"), "Error"), valueBlock(error, { code: true })),
    result &&
      element(
        "div",
        "outcome",
        fold("", "Result", () => valueBlock(result), result.text.length < 400),
      ),
  );
}
