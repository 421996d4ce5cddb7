const MOST_TILES = 150;
const HUES = 8;
const TITLE_HEIGHT = 24;
// What a tile's borders and its label's margins take.
const LABEL_MARGIN = 14;
const STATES = { added: "added", grew: "grew", shrank: "shrank", removed: "removed", altered: "other change", same: "unchanged" };

function scopeTree(nodes, show) {
  const all = nodes.map(([, name, area, figures, state, note, now, old]) => ({ names: name ? [name] : [], area, figures, state, note, now, old, show, children: [] }));
  nodes.forEach(([parent], place) => all[parent]?.children.push(all[place]));
  // Children come after their parents, so going backwards folds a chain of only children from its end.
  for (const node of [...all].reverse()) {
    node.children.sort((a, b) => b.area - a.area || collator.compare(a.names[0] ?? "", b.names[0] ?? ""));
    node.children.forEach((child, place) => (child.step = place));
    const [only] = node.children;
    if (node.children.length === 1 && (node !== all[0] || only.children.length)) {
      Object.assign(node, only, { names: [...node.names, ...only.names] });
    }
  }
  return all[0];
}

// The children from this one on, as one tile that opens like a scope.
function gathered(node, first) {
  const children = node.children.slice(first).map((child, step) => ({ ...child, step }));
  const [area, now, old] = ["area", "now", "old"].map((key) => children.reduce((sum, child) => sum + child[key], 0));
  const { show } = node;
  const change = `${now > old ? "+" : "-"}${show(Math.abs(now - old))}`;
  const figures = now === old ? [show(now)] : [`${show(now)} (${change})`, change];
  const state = children.every((child) => child.state === children[0].state) ? children[0].state : "altered";
  return { names: [`${grouped(children.length)} more`], area, figures, show, state, note: "", children, rest: true, step: ~first };
}

// A step leads from a scope to one of its tiles, whatever the window's size: a child's place, or ~place for the rest.
const stepInto = (node, step) => (step >= 0 ? node.children[step] : gathered(node, ~step));

// What would be too small to see or to hit is gathered.
function tilesOf(node, pixels) {
  const visible = node.children.filter((child) => (child.area / node.area) * pixels >= 500).length;
  const shown = Math.min(MOST_TILES, visible || (pixels > 1e5 ? MOST_TILES : 0));
  return node.children.length - shown < 2 ? node.children : [...node.children.slice(0, shown), gathered(node, shown)];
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
  const trees = views.map((view) => scopeTree(view.nodes, view.inBytes ? inBytes : grouped));
  let view = 0;
  let trail = [trees[0]];
  // The tiles on show, and the step of the one to focus once a scope has opened.
  let shown = [];
  let wanted;

  const visits = trackVisits((place) => trailTo(place).every((node) => node?.children.length), arrive);
  const crumbs = el("nav.crumbs", { "aria-label": "Open scopes" });
  const status = el("p.status");
  const map = el("div.map", { role: "group", "aria-label": "Treemap", onkeydown: move, onpointerleave: () => describe(...focused()) });
  const switches = views.map(({ title }, place) => el("button", { onclick: () => visits.turn(place) }, title));
  const legend = Object.entries(STATES).map(([state, words]) => el("span.key", {}, el(`i.${state}`), words));

  const nameOf = (node) => node.names.join("/") || views[view].root;
  const figures = (node) => [node.figures[0], views[view].whole && percent(node.area, views[view].whole), node.note].filter(Boolean);
  const trailTo = (place) => place.steps.reduce((nodes, step) => [...nodes, nodes.at(-1) && stepInto(nodes.at(-1), step)], [trees[place.view]]);
  const focused = () => shown.filter((_, place) => map.children[place] === document.activeElement);

  function describe(...below) {
    const nodes = [...trail, ...below];
    const name = nodes.flatMap((node) => (node.rest ? [] : node.names)).join("/") || views[view].root;
    status.replaceChildren(el("code", {}, name), `  ${figures(nodes.at(-1)).join(" · ")}`);
    allowBreaks(status);
  }

  function arrive(place) {
    const hadFocus = map.contains(document.activeElement) || crumbs.contains(document.activeElement);
    const cameFrom = place.view === view ? trail[place.steps.length + 1]?.step : undefined;
    [view, trail] = [place.view, trailTo(place)];
    draw();
    if (hadFocus || wanted !== undefined) focus(tileAt(wanted ?? cameFrom ?? 0));
    wanted = undefined;
  }

  // Opens the scopes among these, and selects what is left.
  function open(...nodes) {
    const scopes = nodes.filter((node) => node.children.length && node.step !== ~0);
    if (scopes.length) {
      wanted = nodes.at(-1).children.length ? undefined : nodes.at(-1).step;
      visits.enter(scopes.map((node) => node.step));
    } else focus(tileAt(nodes[0].step));
  }

  // The rest is the last tile, and holds whatever has no tile of its own.
  const tileAt = (step) => map.children[shown.findIndex((node) => node.step === step)] ?? map.lastChild;

  function focus(tile) {
    for (const other of map.children) other.tabIndex = other === tile ? 0 : -1;
    tile?.focus({ preventScroll: true });
    describe(...focused());
  }

  function move(event) {
    const tiles = [...map.children];
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (event.altKey || event.metaKey) return;
    if (step) focus(tiles.at((tiles.indexOf(document.activeElement) + step) % tiles.length));
    else if (["Escape", "Backspace"].includes(event.key) && trail.length > 1) visits.leave(1);
    else return;
    event.preventDefault();
  }

  function box(selector, [node, x, y, width, height], hue, isTitle) {
    const tile = el(`${selector}.${views[view].compares ? node.state : node.rest ? "same" : `hue${hue % HUES}`}`, { title: nameOf(node) });
    Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    if (height > 24) {
      const fit = isTitle ? fittedTitle : fittedLines;
      const [name, figure] = fit(node, width - LABEL_MARGIN);
      if (name) tile.append(el("span.label", {}, el("b", {}, name), " ", isTitle || height >= 44 ? el("span", {}, figure) : null));
    }
    return tile;
  }

  // The listeners of a tile, which is the last of these nodes.
  function pointing(...nodes) {
    const alone = (act) => (event) => {
      event.stopPropagation();
      act(...nodes);
    };
    return { onpointerover: alone(describe), onclick: alone(open) };
  }

  function tileFor(place, hue) {
    const [node, , , width, height] = place;
    const showsChildren = node.children.length > 0 && !node.rest && width > 60 && height > 56;
    const tile = fill(box("button.tile", place, hue, showsChildren), [], {
      tabindex: hue ? -1 : 0,
      "aria-label": [nameOf(node), ...figures(node), ...(node.children.length ? ["scope"] : [])].join(", "),
      onfocus: () => describe(node),
      ...pointing(node),
    }, []);
    if (!node.children.length) tile.classList.add("leaf");
    if (showsChildren) {
      const [across, down] = [width - 8, height - TITLE_HEIGHT - 6];
      tile.classList.add("scope");
      for (const [child, x, y, ...size] of squarify(tilesOf(node, across * down), across, down)) {
        tile.append(fill(box("span.inner", [child, x + 2, y + TITLE_HEIGHT, ...size], hue, false), [], pointing(node, child), []));
      }
    }
    return tile;
  }

  function drawTiles() {
    const { clientWidth: width, clientHeight: height } = map;
    shown = width ? tilesOf(trail.at(-1), Math.max(width * height, 1e5 + 1)) : [];
    map.replaceChildren(...squarify(shown, width, height).map(tileFor));
    describe();
  }

  function draw() {
    switches.forEach((button, place) => button.setAttribute("aria-pressed", place === view));
    crumbs.replaceChildren(
      ...trail.map((node, depth) => el("button", { onclick: () => visits.leave(trail.length - 1 - depth) }, nameOf(node))),
    );
    allowBreaks(crumbs);
    drawTiles();
  }

  function resize() {
    const [node] = focused();
    drawTiles();
    if (node) focus(tileAt(node.step));
  }

  const controls = views[0].compares ? el("div.legend", {}, ...legend) : el("div.switch", {}, ...switches);
  root.append(el("div.toolbar", {}, crumbs, controls), map, status);
  draw();
  visits.resume();
  // In a folded part it has no size until that is unfolded.
  new ResizeObserver(resize).observe(map);
};
