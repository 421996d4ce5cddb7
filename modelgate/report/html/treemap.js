const MOST_TILES = 150;
const HUES = 8;
const TITLE_HEIGHT = 24;
const LETTER_WIDTH = 7.9;
const STATES = { added: "added", grew: "grew", shrank: "shrank", removed: "removed", altered: "other change", same: "unchanged" };

function scopeTree(nodes) {
  const all = nodes.map(([, name, area, label, state, note]) => ({ name, area, label, state, note, children: [] }));
  nodes.forEach(([parent], place) => all[parent]?.children.push(all[place]));
  // Children come after their parents, so going backwards folds a chain of only children from its end.
  for (const node of [...all].reverse()) {
    node.children.sort((a, b) => b.area - a.area);
    const [only] = node.children;
    if (node.children.length === 1 && (node !== all[0] || only.children.length)) {
      Object.assign(node, only, { name: [node.name, only.name].filter(Boolean).join("/") });
    }
  }
  return all[0];
}

// What would be too small to see or to hit is gathered in one tile, which opens like a scope.
function tilesOf(node, pixels) {
  const visible = node.children.filter((child) => (child.area / node.area) * pixels >= 500).length;
  const shown = Math.min(MOST_TILES, visible || (pixels > 1e5 ? MOST_TILES : 0));
  const children = node.children.slice(shown);
  if (children.length < 2) return node.children;
  const area = children.reduce((sum, child) => sum + child.area, 0);
  const state = children.every((child) => child.state === children[0].state) ? children[0].state : "altered";
  const rest = { name: `${grouped(children.length)} more`, area, label: "", state, note: "", children, rest: true };
  return [...node.children.slice(0, shown), rest];
}

// Fills strips along the shorter side, and starts a new strip when one more tile would make them less square.
function squarify(items, width, height) {
  const boxes = [];
  let [x, y, left] = [0, 0, items.reduce((sum, item) => sum + item.area, 0)];
  while (boxes.length < items.length) {
    const side = Math.min(width, height);
    const scale = (width * height) / left;
    const strip = [];
    let [sum, best] = [0, Infinity];
    for (const item of items.slice(boxes.length)) {
      const squared = (((sum + item.area) * scale) / side) ** 2;
      const ratios = [...strip, item].map(({ area }) => Math.max(squared / (area * scale), (area * scale) / squared));
      if (Math.max(...ratios) > best) break;
      [sum, best] = [sum + item.area, Math.max(...ratios)];
      strip.push(item);
    }
    const [depth, upright] = [(sum * scale) / side, width >= height];
    let along = 0;
    for (const item of strip) {
      const length = (side * item.area) / sum;
      boxes.push(upright ? [item, x, y + along, depth, length] : [item, x + along, y, length, depth]);
      along += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
    left -= sum;
  }
  return boxes;
}

widgets.treemap = (root, { views }) => {
  const trees = views.map((view) => scopeTree(view.nodes));
  let view = 0;
  let trail = [trees[0]];

  const crumbs = el("nav.crumbs", { "aria-label": "Open scopes" });
  const status = el("p.status");
  const map = el("div.map", { role: "group", "aria-label": "Treemap", onkeydown: move, onpointerleave: () => describe() });
  const switches = views.map(({ title }, place) => el("button", { onclick: () => open([trees[(view = place)]]) }, title));
  const legend = Object.entries(STATES).map(([state, words]) => el("span.key", {}, el(`i.${state}`), words));

  const figures = (node) => [node.label, views[view].compares ? "" : percent(node.area, trail[0].area), node.note];

  function describe(...below) {
    const nodes = [...trail, ...below];
    const name = nodes.filter((node) => node.name && !node.rest).map((node) => node.name).join("/");
    status.replaceChildren(el("code", {}, name || "all"), `  ${figures(nodes.at(-1)).filter(Boolean).join(" · ")}`);
  }

  function open(path, cameFrom) {
    const focused = map.contains(document.activeElement) || crumbs.contains(document.activeElement);
    trail = path;
    draw();
    if (focused) focus([...map.children].find((tile) => tile.title === cameFrom?.name) ?? map.firstChild);
  }

  function focus(tile) {
    for (const other of map.children) other.tabIndex = other === tile ? 0 : -1;
    tile.focus();
  }

  function move(event) {
    const tiles = [...map.children];
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step) focus(tiles.at((tiles.indexOf(document.activeElement) + step) % tiles.length));
    else if (["Escape", "Backspace"].includes(event.key) && trail.length > 1) open(trail.slice(0, -1), trail.at(-1));
    else return;
    event.preventDefault();
  }

  function box(selector, [node, x, y, width, height], hue) {
    const tile = el(`${selector}.${views[view].compares ? node.state : node.rest ? "same" : `hue${hue % HUES}`}`);
    Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    if (width > 56 && height > 20) {
      const name = shorten(node.name, Math.floor((width - 14) / LETTER_WIDTH));
      tile.append(el("span.label", {}, el("b", {}, name), " ", el("span", {}, node.label)));
    }
    if (height < 42) tile.classList.add("low");
    return tile;
  }

  function tileFor(place, hue) {
    const [node, , , width, height] = place;
    const tile = fill(box("button.tile", place, hue), [], {
      title: node.name,
      tabindex: hue ? -1 : 0,
      "aria-label": [node.name, ...figures(node), node.children.length ? "scope" : ""].filter(Boolean).join(", "),
      onfocus: () => describe(node),
      onpointerover: () => describe(node),
      onclick: () => node.children.length && open([...trail, node]),
    }, []);
    if (!node.children.length) tile.classList.add("leaf");
    else if (!node.rest && width > 60 && height > 56) {
      const [across, down] = [width - 8, height - TITLE_HEIGHT - 6];
      tile.classList.add("scope");
      for (const [child, x, y, ...size] of squarify(tilesOf(node, across * down), across, down)) {
        const inner = tile.appendChild(box("span.inner", [child, x + 2, y + TITLE_HEIGHT, ...size], hue));
        inner.addEventListener("pointerover", (event) => {
          event.stopPropagation();
          describe(node, child);
        });
      }
    }
    return tile;
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = map;
    switches.forEach((button, place) => button.setAttribute("aria-pressed", place === view));
    crumbs.replaceChildren(
      ...trail.map((node, depth) =>
        el("button", { onclick: () => open(trail.slice(0, depth + 1), trail[depth + 1]) }, node.name || "all"),
      ),
    );
    const tiles = width ? tilesOf(trail.at(-1), Math.max(width * height, 1e5 + 1)) : [];
    map.replaceChildren(...squarify(tiles, width, height).map(tileFor));
    describe();
  }

  const controls = views[0].compares ? el("div.legend", {}, ...legend) : el("div.switch", {}, ...switches);
  root.append(el("div.toolbar", {}, crumbs, controls), map, status);
  // This also draws it for the first time, which in a folded part is when that is unfolded.
  new ResizeObserver(draw).observe(map);
};
