// The side panel: one node's counts, and a tap on it.

import { $, between, element, setChildren, setText, size, whole } from "./text.js";

const tapLimit = 50;
const longestShown = 4000;

let tapping = new AbortController();

export function open(n, port) {
  const ports = [["", n.queue ? "received" : "output"], ...[...(n.ports ?? []), "rejected"].map((name) => [name, name])];
  $("#port").replaceChildren(...ports.map(([value, label]) => new Option(label, value, false, value === port)));
  $("#when").value = "";
  $("#inspector").hidden = false;
  $("#tap").hidden = Boolean(n.built_in);
  $("#tap").onsubmit = $("#port").onchange = (event) => {
    event.preventDefault();
    tap(n);
  };
  tap(n);
}

export function close() {
  tapping.abort();
  $("#inspector").hidden = true;
}

export function update(n, now) {
  setChildren($("#inspected"), [element("span", "", n.id), element("small", "", `${n.type} ${n.role}`)]);
  $("#inspected-fault").hidden = !n.fault;
  setText($("#inspected-fault"), n.fault ?? "");
  const counts = {
    In: whole(n.in), Out: whole(n.out), "Bytes out": size(n.bytes_out), Rejected: whole(n.rejected),
    ...(n.queue
      ? { Dropped: whole(n.dropped), Pending: whole(n.queue.events), Queue: size(n.queue.bytes), Oldest: n.queue.oldest ? between(n.queue.oldest, now) : "none" }
      : { Dropped: whole(n.dropped), Filtered: whole(n.filtered), "Sampled out": whole(n.sampled_out) }),
  };
  setChildren($("#counts"), Object.entries(counts).map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

async function tap(n) {
  tapping.abort();
  const { signal } = (tapping = new AbortController());
  const say = (text) => signal.aborted || setText($("#tap-state"), text);
  $("#events").replaceChildren();
  if (n.built_in) return say("List, replay or discard these events with `dataflow rejected`.");
  say("Waiting for events…");
  const query = new URLSearchParams({ node: [n.id, $("#port").value].filter(Boolean).join("."), when: $("#when").value, limit: tapLimit });
  try {
    const response = await fetch(`api/tap?${query}`, { signal });
    if (!response.ok) return say(await response.text());
    for await (const line of linesOf(response)) {
      // Numbers keep their digits, in a browser that can.
      const { event, meta, notice } = JSON.parse(line, (_, value, context) => (typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value));
      if (!notice) $("#events").prepend(eventItem(event, meta));
      say(notice ?? `${$("#events").children.length} events so far, newest first.`);
    }
    say(`${$("#events").children.length} events, newest first. Tap again for more.`);
  } catch (error) {
    say(`The tap has ended: ${error.message}`);
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines;
  }
}

function eventItem(event, meta) {
  const summary = element("summary", "", JSON.stringify(event).slice(0, longestShown));
  return element("li", "", element("details", "", summary, element("pre", "", JSON.stringify({ event, meta }, null, 2))));
}
