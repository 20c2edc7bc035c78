// One pipeline's panel: its totals, and a card for each node.

import { layout } from "./layout.js";
import { between, element, setChildren, setText, short, size } from "./text.js";

const roomy = { height: 92, gap: 20, minWidth: 168, maxWidth: 224, minSpan: 44, maxSpan: 110 };
const dense = { height: 46, gap: 10, minWidth: 144, maxWidth: 196, minSpan: 32, maxSpan: 80 };
const denseFrom = 15;
export const historyLength = 60;

function drawing(tag, className, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) made.setAttribute(name, value);
  return made;
}

const clamp = (n, least, most) => Math.min(Math.max(n, least), most);
const sum = (nodes, of) => nodes.reduce((total, n) => total + of(n), 0);

function edgesOf(nodes) {
  const edges = nodes.flatMap((n) =>
    (n.inputs ?? []).map((input) => {
      const [from, port = ""] = input.split(".");
      return { from, port, to: n.name };
    }),
  );
  // The rejects file takes whatever has no other reader.
  const file = nodes.find((n) => n.built_in);
  const wired = new Set(edges.filter((e) => e.port === "rejected").map((e) => e.from));
  for (const n of nodes) {
    if (file && n.rejected && !n.built_in && !wired.has(n.name)) edges.push({ from: n.name, port: "rejected", to: file.name });
  }
  return edges;
}

export class Graph {
  constructor(name) {
    this.totals = element("div", "totals");
    this.canvas = element("div", "canvas");
    this.viewport = element("div", "viewport", this.canvas);
    this.element = element("section", "pipeline", element("div", "heading", element("h2", "", name), this.totals), this.viewport);
  }

  update(allNodes, now, selected) {
    // The file of originals is worth a card only when it is in trouble.
    const nodes = allNodes.filter((n) => n.name !== "rejected.unmasked.ndjson" || n.fault);
    const edges = edgesOf(nodes);
    const shape = JSON.stringify([this.viewport.clientWidth, nodes.map((n) => [n.name, n.type, n.role]), edges]);
    if (shape !== this.shape) this.build(nodes, edges);
    this.shape = shape;

    const byName = new Map(nodes.map((n) => [n.name, n]));
    for (const n of nodes) fill(this.cards.get(n.name), n, now, n.id === selected);
    edges.forEach((e, i) => {
      const [from, to] = [byName.get(e.from), byName.get(e.to)];
      const flowing = (e.port === "rejected" ? from.rate.rejected : from.rate.out) > 0 && to.rate.in > 0;
      const near = from.id === selected || to.id === selected;
      this.wires[i].setAttribute("class", `wire ${to.state === "holding" ? "held" : flowing ? "flowing" : ""} ${e.port === "rejected" ? "rejects" : ""} ${near ? "near" : ""}`);
    });

    const total = (label, value, tone = "") => element("span", tone, element("b", "", value), ` ${label}`);
    const [rejected, dropped] = [sum(nodes, (n) => n.rejected), sum(nodes, (n) => n.dropped)];
    const sinks = nodes.filter((n) => n.queue && !n.built_in);
    setChildren(this.totals, [
      total("in", `${short(sum(nodes, (n) => (n.role === "source" ? n.rate.in : 0)))}/s`),
      total("out", `${short(sum(sinks, (n) => n.rate.out))}/s`),
      total("pending", short(sum(sinks, (n) => n.queue.events))),
      total("rejected", short(rejected), rejected ? "warn" : ""),
      ...(dropped ? [total("dropped", short(dropped), "bad")] : []),
    ]);
  }

  build(nodes, edges) {
    const style = nodes.length >= denseFrom ? dense : roomy;
    const { boxes, routes, columns, height } = layout(nodes, edges, style);
    const room = this.viewport.clientWidth - 42;
    const width = clamp((room - (columns - 1) * style.minSpan * 1.5) / columns, style.minWidth, style.maxWidth);
    const span = clamp((room - columns * width) / Math.max(columns - 1, 1), style.minSpan, style.maxSpan);
    const left = (box) => box.column * (width + span);

    const wires = drawing("svg", "wires");
    this.wires = routes.map((route, i) => {
      let path = `M${left(route[0]) + width} ${route[0].y}`;
      for (const box of route.slice(1)) {
        const previous = route[box.column - route[0].column - 1];
        const bend = left(box) - span / 2;
        path += `C${bend} ${previous.y} ${bend} ${box.y} ${left(box)} ${box.y}${box.height ? "" : `h${width}`}`;
      }
      const wire = drawing("path", "wire", { d: path });
      const { from, port, to } = edges[i];
      wire.appendChild(drawing("title", "")).append(`${from}${port && "."}${port} → ${to}`);
      wires.append(wire);
      if (port && port !== "rejected" && style === roomy) {
        wires.appendChild(drawing("text", "port", { x: left(route[1]) - span / 2, y: (route[0].y + route[1].y) / 2 + 3 })).append(port);
      }
      return wire;
    });
    wires.append(...wires.querySelectorAll("text"));

    this.cards = new Map(nodes.map((n) => {
      const card = newCard(n);
      const box = boxes.get(n.name);
      Object.assign(card.element.style, { left: `${left(box)}px`, top: `${box.y - box.height / 2}px`, width: `${width}px`, height: `${box.height}px` });
      return [n.name, card];
    }));
    this.canvas.classList.toggle("dense", style === dense);
    Object.assign(this.canvas.style, { width: `${columns * (width + span) - span}px`, height: `${height}px` });
    this.canvas.replaceChildren(wires, ...[...this.cards.values()].map((card) => card.element));
  }
}

function newCard(n) {
  const card = { rate: element("span", "rate"), note: element("span", "note"), line: drawing("polyline", ""), level: element("i", "") };
  const spark = drawing("svg", "spark", { viewBox: `0 -1 ${historyLength - 1} 22`, preserveAspectRatio: "none" });
  spark.append(card.line);
  card.element = element("button", "node", element("span", "name", n.name), element("span", "type", n.built_in ? "" : n.type), card.rate, spark, card.note);
  if (n.queue) card.element.append(element("span", "queue", card.level));
  Object.assign(card.element.dataset, { node: n.id, port: "" });
  return card;
}

function fill(card, n, now, selected) {
  card.element.className = `node ${n.state} ${selected ? "selected" : ""}`;
  card.element.title = `${n.name}: ${n.type} ${n.role}${n.fault ? `\n${n.fault}` : ""}`;
  setText(card.rate, `${short(n.history.at(-1) ?? 0)}/s`);
  const [note, tone] = noteOn(n, now);
  setText(card.note, note);
  card.note.className = `note ${tone}`;
  const peak = Math.max(...n.history, 1e-9);
  card.line.setAttribute("points", n.history.map((rate, i) => `${((historyLength - 1) * i) / Math.max(n.history.length - 1, 1)},${20 - (20 * rate) / peak}`).join(" "));
  if (n.queue) card.level.style.width = `${fullness(n)}%`;
}

const fullness = (n) => Math.min(Math.floor((100 * n.queue.bytes) / n.queue.max_bytes), 100);

// noteOn is the one thing most worth knowing about a node.
function noteOn(n, now) {
  const queue = n.queue?.oldest ? `queue ${fullness(n)}%, ${between(n.queue.oldest, now)} old` : "";
  if (n.state === "holding") return [queue || "failing", "bad"];
  if (n.queue?.spill_bytes) return [`${size(n.queue.spill_bytes)} on disk`, "warn"];
  if (n.rate.dropped) return [`dropping ${short(n.rate.dropped)}/s`, "bad"];
  if (n.state === "failing" || n.state === "slow") return [queue || "failing", "warn"];
  if (n.rejected) return [`${short(n.rejected)} rejected`, "warn"];
  if (n.queue) return [`queue ${fullness(n)}%`, ""];
  if (n.filtered + n.sampled_out) return [`keeps ${short((100 * (n.in - n.filtered - n.sampled_out)) / n.in)}%`, ""];
  return [`${size(n.rate.bytes_out)}/s`, ""];
}
