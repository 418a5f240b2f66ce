// What the parts of one page share. They are separate components, so that choosing a step reruns the panel alone and
// never sends the rows again; being one module, they meet here. A channel outlives a remount, and so does its `memory`.

const channels = new Map();

class Channel {
  selected = null;
  memory = {};
  #listeners = {};

  // One listener for each event and part: a part that is drawn again replaces its own.
  on(event, part, listener) {
    (this.#listeners[event] ??= {})[part] = listener;
  }

  off(part) {
    for (const listeners of Object.values(this.#listeners)) delete listeners[part];
  }

  emit(event, ...values) {
    for (const listener of Object.values(this.#listeners[event] ?? {})) listener(...values);
  }

  select(id) {
    this.selected = id;
    this.emit("select", id);
  }
}

export function channelOf(name) {
  if (!channels.has(name)) channels.set(name, new Channel());
  return channels.get(name);
}

const PAUSE_MS = 120;

// Keep a panel, which shows `shown`, and its list in step. The URL owns the selection, so what the server sends wins,
// except while a later choice is still on its way there.
export function followSelection(root, channel, component, shown) {
  const request = (channel.memory.request ??= { wanted: null, last: 0 });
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
