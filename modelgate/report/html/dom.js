// Names come from models, so they only ever enter the page as text nodes and attribute values.
const widgets = {};

function fill(node, classes, attributes, children) {
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, children);
}

function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, children);
}

const collator = new Intl.Collator("en", { numeric: true });

function withBreaks(text) {
  const pieces = text.split(/(?<=[/_;]|[.:,](?!\d)|\D[.:,])(?=[^\s/_;.:,])/u, 200);
  const rest = text.slice(pieces.join("").length);
  return [...pieces.flatMap((piece, at) => (at ? [el("wbr"), piece] : [piece])), ...(rest ? [rest] : [])];
}

// A line may break after the separators in a name, so that it need not break inside a word. A size stays whole.
function allowBreaks(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter(({ parentElement }) => !parentElement.closest("script, style, svg, .label, .number, .change, .amount"))) {
    const parts = text.data.split(/(\d[\d.,]* [KMGTP]?i?B\b)/);
    const nodes = parts.flatMap((part, at) => (at % 2 ? [el("span.amount", {}, part)] : withBreaks(part)));
    if (nodes.length > 1) text.replaceWith(...nodes);
  }
}

// As `display.size` in Python has it.
function inBytes(count) {
  const units = ["B", "KB", "MB", "GB", "TB", "PB"];
  const power = units.findIndex((_, at) => count / 1000 ** at < 999.5 || at === units.length - 1);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

const grouped = (count) => count.toLocaleString("en-US");

// Keeps both ends: scopes share their start, and layers differ in the number at their end.
function shorten(name, most) {
  const letters = [...name];
  const head = Math.floor((most - 1) / 2);
  return letters.length <= most ? name : [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("");
}

function percent(part, whole) {
  const share = (100 * part) / whole;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

// Lets the pointer, a finger and the arrow keys pick one of `count` places along a chart. `show` gives the words for it.
function scrub(chart, label, count, start, show) {
  let place = start;
  const pick = (wanted) => {
    place = Math.max(0, Math.min(count - 1, wanted));
    chart.setAttribute("aria-valuenow", place + 1);
    chart.setAttribute("aria-valuetext", show(place));
  };
  const follow = (event) => {
    const box = chart.getBoundingClientRect();
    pick(Math.floor(((event.clientX - box.left) / box.width) * count));
  };
  fill(chart, [], {
    role: "slider",
    tabindex: 0,
    "aria-label": label,
    "aria-valuemin": 1,
    "aria-valuemax": count,
    onpointermove: follow,
    onpointerdown(event) {
      chart.focus({ preventScroll: true });
      follow(event);
    },
    // A finger leaves whenever it is lifted, and only then can what was under it be read.
    onpointerleave: (event) => event.pointerType === "mouse" && pick(start),
    onkeydown(event) {
      const page = Math.ceil(count / 10);
      const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: page, PageDown: -page, Home: -count, End: count }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      pick(place + step);
    },
  }, []);
  pick(start);
}
