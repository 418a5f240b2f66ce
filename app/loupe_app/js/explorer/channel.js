// What the parts of one page share. They are separate components, so that choosing a step reruns only the panel and
// does not send the rows again. A channel and its `memory` last when a part is mounted again.

/** @type {Map<string, Channel>} */
const channels = new Map();

export class Channel {
  /** @type {number | null} A step's idx, or a row of the diff. */
  selected = null;
  /** @type {Memory} */
  memory = {};
  /** @type {Map<keyof ChannelEvents, Map<string, Function>>} */
  #listeners = new Map();

  /**
   * There is one listener for each event and part, so a part that is drawn again replaces its own.
   * @template {keyof ChannelEvents} E
   * @param {E} event
   * @param {string} part
   * @param {(...values: ChannelEvents[E]) => void} listener
   */
  on(event, part, listener) {
    this.#listeners.set(event, (this.#listeners.get(event) ?? new Map()).set(part, listener));
  }

  /** @param {string} part */
  off(part) {
    for (const listeners of this.#listeners.values()) listeners.delete(part);
  }

  /**
   * @template {keyof ChannelEvents} E
   * @param {E} event
   * @param {ChannelEvents[E]} values
   */
  emit(event, ...values) {
    for (const listener of this.#listeners.get(event)?.values() ?? []) listener(...values);
  }

  /** @param {number} id */
  select(id) {
    this.selected = id;
    this.emit("select", id);
  }

  /**
   * Select from outside the list, and give the list the focus, so that its keys work.
   * @param {number} id
   */
  goTo(id) {
    this.select(id);
    this.emit("focus");
  }
}

/** @param {string} name */
export function channelOf(name) {
  const channel = channels.get(name) ?? new Channel();
  channels.set(name, channel);
  return channel;
}

const PAUSE_MS = 120;

/**
 * Keep a list in sync with its panel, which shows `shown`. The URL owns the selection, so what the server sends wins,
 * except while a later choice is still on its way there.
 * @param {HTMLElement} root
 * @param {Channel} channel
 * @param {Component} component
 * @param {number} shown
 */
export function followSelection(root, channel, component, shown) {
  channel.memory.request ??= { wanted: null, last: 0 };
  const { request } = channel.memory;
  const send = () => request.wanted !== null && component.setTriggerValue("choose", request.wanted);
  const mark = () => root.classList.toggle("stale", channel.selected !== shown);
  channel.on("select", "panel", (id) => {
    mark();
    if (id === shown && request.wanted === null) return;
    request.wanted = id;
    clearTimeout(request.timer);
    request.timer = setTimeout(send, performance.now() - request.last < PAUSE_MS ? PAUSE_MS : 0);
    request.last = performance.now();
  });
  if (request.wanted === shown) request.wanted = null;
  if (request.wanted === null && channel.selected !== shown) channel.select(shown);
  mark();
  return () => {
    channel.off("panel");
    if (root.isConnected) return; // It is only being drawn again.
    clearTimeout(request.timer);
    request.wanted = null;
  };
}
