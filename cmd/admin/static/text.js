// Making elements and spelling numbers. Text only ever enters the page as text
// nodes, so nothing in an event can become markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// setText and setChildren leave alone what has not changed, so a selection survives.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function setChildren(target, children) {
  children.forEach((child, i) => {
    const old = target.childNodes[i];
    if (!old) target.append(child);
    else if (old.isEqualNode(child)) return;
    else if (child.children?.length && old.cloneNode().isEqualNode(child.cloneNode())) setChildren(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (target.childNodes.length > children.length) target.lastChild.remove();
}

// nodeLink is a button that opens a node; the page listens for all of them.
export function nodeLink(id, port = "") {
  const link = element("button", "link", id);
  Object.assign(link.dataset, { node: id, port });
  return link;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const short = (n) => compact.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

export const whole = (n) => n.toLocaleString("en");

export function size(bytes) {
  const step = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const scaled = bytes / 1024 ** step;
  return `${scaled.toFixed(step > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

export function between(from, to) {
  const s = Math.max(Math.floor((new Date(to) - new Date(from)) / 1000), 0);
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}
