// One step for reading: a model call as a conversation, any other as its input and output.

import { channelOf, followSelection } from "./channel.js";
import { button, element, fold, icon, kindBadge, withAttributes } from "./dom.js";
import { plural } from "./format.js";
import { card, copyButton, factList, valueBlock, valueCard } from "./values.js";

const ROLES = ["system", "developer", "user", "assistant", "tool"];

export function stepPanel(root, step, component) {
  const channel = channelOf(step.channel);
  const stepLink = (idx) => button("link", () => channel.select(idx), `step ${idx}`);
  const views = {
    Details: () => details(step, stepLink),
    Raw: () => [valueCard("", "As stored", step.raw, { code: true })],
  };
  const body = withAttributes(element("div", "body"), { tabindex: 0, role: "region", "aria-label": "Step details" });
  const tabs = Object.keys(views).map((name) => button("control", () => show(name), name));
  const show = (name) => {
    channel.memory.tab = name;
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === name);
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

function details(step, stepLink) {
  const [inputName, outputName] = step.kind === "tool" ? ["Arguments", "Result"] : ["Input", "Output"];
  return [
    factList(step.facts),
    ...step.notes.map(([text, idx]) => element("p", "note", text, idx !== null && [" ", stepLink(idx), "."])),
    valueCard("error", [icon("error"), "Error"], step.error, { code: true }),
    ...(step.conversation ? conversation(step.conversation, stepLink) : []),
    valueCard("", inputName, step.input),
    valueCard("", outputName, step.output),
    step.missing && element("p", "note empty", step.missing),
    step.tools && fold("extra", "Tools offered", () => valueCard("", "Tools", step.tools)),
    step.attributes && fold("extra", "Attributes", () => valueCard("", "Attributes", step.attributes)),
    valueCard("command", "Send this call again", step.rerun, { code: true }),
  ];
}

// Messages come in stretches: those that are new stand open, and those that repeat the previous call are folded.
function conversation({ stretches, previous, reply, provider_results: results }, stepLink) {
  const cards = (messages) => messages.map((one) => message(one, stepLink));
  const folded = ({ messages, is_new: isNew, omitted }) => {
    const count = plural(messages.length + omitted, isNew ? "earlier message" : "message");
    const note =
      omitted > 0 && element("p", "note", `${plural(omitted, "older message")} in the download of this run.`);
    const from = !isNew && element("p", "muted", "Already sent or received in ", stepLink(previous), ".");
    return fold("history", isNew ? count : `${count} of repeated history`, () => [from, note, ...cards(messages)]);
  };
  return [
    ...stretches.flatMap((stretch) => (stretch.is_open ? cards(stretch.messages) : [folded(stretch)])),
    reply && element("div", "divider", "Reply"),
    ...cards(reply ? [reply, ...results] : []),
  ];
}

function message({ role, tool, text, reasoning, calls }, stepLink) {
  const title = [element("span", "role", role === "tool" ? "tool result" : role), tool && element("code", "", tool)];
  return card(
    ROLES.includes(role) ? `role-${role}` : "",
    title,
    text,
    reasoning && fold("reasoning", "Reasoning", () => valueBlock(reasoning), !text && !calls.length),
    text && valueBlock(text),
    !text && !reasoning && !calls.length && element("div", "text muted", "Empty"),
    calls.map((call) => toolCall(call, stepLink)),
  );
}

function toolCall({ name, arguments: given, step, result, error }, stepLink) {
  const heading = [
    kindBadge("tool"),
    element("code", "", name),
    step !== null && stepLink(step),
    element("span", "spacer"),
  ];
  return element(
    "div",
    "call",
    element("header", "", heading, given && copyButton(given)),
    given && valueBlock(given, { code: true }),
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
