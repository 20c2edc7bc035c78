// Polls the process once a second, and says first what is wrong with it.

import { Graph, historyLength } from "./graph.js";
import * as inspector from "./inspector.js";
import { $, between, element, nodeLink, setChildren, setText, short, size, whole } from "./text.js";

const mostAlerts = 6;
const mostRejections = 10;

const graphs = new Map();
let status;
let nodes = new Map();
let selected;

// absorb gives each node its id, its rates since the last status, and its state.
function absorb(next) {
  const seconds = (new Date(next.time) - new Date(status?.time)) / 1000;
  const earlier = status?.began === next.began ? nodes : new Map();
  nodes = new Map();
  for (const pipeline of next.pipelines) {
    for (const n of pipeline.nodes) {
      n.id = `${pipeline.name}/${n.name}`;
      const before = earlier.get(n.id);
      const rate = (count) => [count, before ? Math.max(n[count] - before[count], 0) / seconds : 0];
      n.rate = Object.fromEntries(["in", "out", "bytes_out", "rejected", "dropped"].map(rate));
      n.history = before ? [...before.history, n.role === "source" ? n.rate.in : n.rate.out].slice(-historyLength) : [];
      n.state = stateOf(n, before);
      nodes.set(n.id, n);
    }
  }
  status = next;
}

function stateOf(n, before) {
  if (n.fault) return n.holding ? "holding" : "failing";
  // A queue that is full for a moment is only busy.
  if (n.holding && before?.holding) return n.rate.out > 0 ? "slow" : "holding";
  return n.rate.in + n.rate.out > 0 ? "flowing" : "idle";
}

function alert(tone, title, detail, footnote) {
  const parts = [element("h3", "", ...title), detail && element("pre", "", detail), footnote && element("p", "", footnote)];
  return element("div", `alert ${tone}`, ...parts.filter(Boolean));
}

function nodeAlert(n) {
  const [q, link] = [n.queue, nodeLink(n.id)];
  const footnote = [
    n.fault && `Failing for ${between(n.fault_since, status.time)}.`,
    q?.oldest && `${whole(q.events)} events wait in its queue (${size(q.bytes)} of ${size(q.max_bytes)}), the oldest for ${between(q.oldest, status.time)}.`,
    q?.spill_bytes && `${size(q.spill_bytes)} has been spilled to disk.`,
  ].filter(Boolean).join(" ");
  if (n.state === "holding") return alert("bad", [link, " is holding the flow"], n.fault ?? "Its queue is full, and no request has been answered yet.", footnote);
  if (n.rate.dropped) return alert("bad", [link, ` is dropping ${short(n.rate.dropped)} events a second`], n.fault, footnote);
  if (n.state === "failing") return alert("warn", [link, " is failing"], n.fault, footnote);
  return alert("warn", [link, ` is slowing the flow to ${short(n.rate.out)} events a second`], "", footnote);
}

function setVerdict(text, tone) {
  setText($("#verdict"), text);
  $("#verdict").className = `pill ${tone}`;
  document.title = `${text} · dataflow`;
}

function drawHealth() {
  const all = [...nodes.values()];
  const troubles = [
    ["Blocked", "bad", (n) => n.state === "holding"], ["Dropping events", "bad", (n) => n.rate.dropped > 0],
    ["A sink is failing", "warn", (n) => n.state === "failing"], ["Slowed by a sink", "warn", (n) => n.state === "slow"],
  ];
  const troubled = [...new Set(troubles.flatMap(([, , test]) => all.filter(test)))];
  const alerts = troubled.slice(0, mostAlerts).map(nodeAlert);
  if (troubled.length > mostAlerts) alerts.push(element("p", "hint", `${troubled.length - mostAlerts} more nodes are in trouble; they are marked below.`));
  const { last, hash } = status.config;
  const staleFiles = last && !last.ok;
  if (staleFiles) alerts.push(alert("warn", ["The last reload failed, so the earlier configuration is still running"], last.error));
  setChildren($("#alerts"), alerts);

  const worst = troubles.find(([, , test]) => all.some(test));
  if (worst) setVerdict(...worst);
  else if (status.not_ready) setVerdict("Not ready", "warn");
  else if (staleFiles) setVerdict("Reload failed", "warn");
  else if (all.some((n) => n.state === "flowing")) setVerdict("Flowing", "good");
  else setVerdict("Idle", "");
  setText($("#facts"), [
    status.dry_run && "dry run: nothing is sent", `up ${between(status.began, status.time)}`, hash && `config ${hash}`,
    last?.ok && `reloaded ${between(last.time, status.time)} ago`,
  ].filter(Boolean).join("  ·  "));
}

function drawPipelines() {
  const names = status.pipelines.map((p) => p.name);
  if (names.join("/") !== [...graphs.keys()].join("/")) {
    graphs.clear();
    $("#pipelines").replaceChildren(...names.map((name) => graphs.set(name, new Graph(name)).get(name).element));
  }
  $("#empty").hidden = names.length > 0;
  for (const pipeline of status.pipelines) graphs.get(pipeline.name).update(pipeline.nodes, status.time, selected);
}

function drawRejections() {
  const recent = status.pipelines
    .flatMap((p) => (p.rejections ?? []).map((r) => ({ ...r, id: `${p.name}/${r.node}` })))
    .sort((a, b) => new Date(b.time) - new Date(a.time))
    .slice(0, mostRejections);
  $("#rejections").hidden = recent.length === 0;
  setChildren($("#rejections tbody"), recent.map((r) => {
    const payload = element("td", "payload", r.payload);
    payload.title = r.payload;
    return element("tr", "", element("td", "hint", `${between(r.time, status.time)} ago`), element("td", "", nodeLink(r.id, "rejected")), element("td", "reason", r.error), payload);
  }));
}

function draw() {
  if (!status) return;
  drawHealth();
  drawPipelines();
  drawRejections();
  if (nodes.has(selected)) inspector.update(nodes.get(selected), status.time);
}

function select(id, port) {
  selected = id;
  if (nodes.has(id)) inspector.open(nodes.get(id), port);
  else inspector.close();
  draw();
  for (const card of document.querySelectorAll(".node.selected")) card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

async function poll() {
  const first = !status;
  try {
    if (first || !document.hidden) {
      const response = await fetch("api/status", { signal: AbortSignal.timeout(5000) });
      if (!response.ok) throw new Error(await response.text());
      absorb(await response.json());
      document.body.classList.remove("stale");
      draw();
    }
  } catch (error) {
    document.body.classList.add("stale");
    setVerdict("No answer", "bad");
    setChildren($("#alerts"), [alert("bad", ["The process does not answer"], error.message, status && `What follows is from ${new Date(status.time).toLocaleTimeString()}.`)]);
  }
  // Rates need a second reading.
  setTimeout(poll, first ? 300 : 1000);
}

document.addEventListener("click", ({ target }) => {
  const { node, port } = target.closest("[data-node]")?.dataset ?? {};
  if (node || target.id === "close") select(node, port);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && select());
addEventListener("resize", () => status && drawPipelines());
poll();
