// Only one page of rows is ever in the document, so the number of rows hardly matters.
widgets.table = (root, { noun, columns, rows, keywords, page: pageSize, breadth }) => {
  // A figure is found as it is shown, and without its commas.
  const spellings = (cell) => (typeof cell === "string" ? [cell] : Array.isArray(cell) ? [cell[0], cell[0].replaceAll(",", "")] : []);
  const cells = new Map(rows.map((row, place) => [row, [keywords[place], ...row].flatMap(spellings).map((text) => text.toLowerCase())]));
  const words = new Map(rows.map((row) => [row, cells.get(row).join(" ")]));
  let sorted = rows;
  let found = rows;
  let first = 0;
  let inFull = false;
  const names = columns.flatMap(([, kind], place) => (kind === "name" ? [place] : []));
  // In a wide table the first name is the one that is read, and any other is there to be searched.
  const longest = (place) => (breadth !== "wide" ? 68 : place === names[0] ? 52 : 24);
  const shortens = rows.some((row) => names.some((place) => row[place].length > longest(place)));

  const search = el("input", { type: "search", placeholder: `Search ${noun}`, "aria-label": `Search ${noun}`, oninput: filter });
  const count = el("span.muted", { role: "status" });
  const previous = el("button", { onclick: () => turn(-pageSize) }, "Previous");
  const next = el("button", { onclick: () => turn(pageSize) }, "Next");
  const full = el("button", { onclick: toggleNames }, "Full names");
  const body = el("tbody");
  const heads = columns.map(([title, kind], place) =>
    el(`th.${kind}`, { scope: "col" }, kind === "histogram" ? title : el("button", { onclick: () => sort(place) }, title)),
  );

  function sort(place) {
    const textual = ["name", "text"].includes(columns[place][1]);
    const before = heads[place].getAttribute("aria-sort");
    const ascending = before ? before === "descending" : textual;
    const order = textual ? collator.compare : (a, b) => a[1] - b[1];
    const blank = (cell) => (textual ? cell === "" : typeof cell[1] !== "number");
    sorted = [...rows].sort(
      (a, b) => blank(a[place]) - blank(b[place]) || (ascending ? 1 : -1) * order(a[place], b[place]),
    );
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[place].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    filter();
  }

  function filter() {
    const terms = search.value.toLowerCase().split(/\s+/);
    found = sorted.filter((row) => terms.every((term) => words.get(row).includes(term)));
    // A short number is part of many others, so the rows that have just that one come first.
    const isExact = (row) => cells.get(row).includes(search.value.trim().toLowerCase());
    if (sorted === rows && search.value.trim()) found.sort((a, b) => isExact(b) - isExact(a));
    first = 0;
    draw();
  }

  function toggleNames() {
    inFull = !inFull;
    draw();
  }

  function turn(by) {
    if (first + by >= 0 && first + by < found.length) first += by;
    draw();
  }

  function enlarger(data) {
    let enlarged = null;
    const onclick = () => {
      if (enlarged) enlarged = enlarged.remove();
      else {
        const cell = el("td", { colspan: columns.length });
        widgets.histogram(cell, { ...data, hasTicks: true });
        button.closest("tr").after((enlarged = el("tr.enlarged", {}, cell)));
      }
      button.setAttribute("aria-expanded", Boolean(enlarged));
    };
    const button = el("button.spark", { "aria-label": "Enlarge the histogram", "aria-expanded": false, onclick });
    button.append(histogramBars(data, data.counts.length > 1 ? 0 : 0.96));
    return button;
  }

  function cell(value, place) {
    const kind = columns[place][1];
    if (kind === "name") return el("td.name", { title: value }, (inFull ? value : shorten(value, longest(place))) || null);
    if (typeof value === "string") return el(`td.${kind}`, {}, value || null);
    if (kind === "histogram") return el("td.histogram", {}, enlarger(value));
    const node = el(`td.${kind}`, {}, value[0] || null);
    if (kind === "change") node.classList.add(value[1] > 0 ? "up" : "down");
    if (kind === "share") node.style.setProperty("--share", value[1]);
    return node;
  }

  // In a narrow window each cell stands under its name, and says which column it is of.
  const titled = (value, place) => fill(cell(value, place), [], { "data-title": columns[place][0] }, []);

  function draw() {
    const shown = found.slice(first, first + pageSize);
    body.replaceChildren(...shown.map((row) => el("tr", {}, ...row.map(titled))));
    allowBreaks(body);
    const range = shown.length < found.length ? `${grouped(first + 1)} to ${grouped(first + shown.length)} of ` : "";
    count.textContent = `${range}${grouped(found.length)}${found.length < rows.length ? " found" : ` ${noun}`}`;
    full.setAttribute("aria-pressed", inFull);
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.setAttribute("aria-disabled", first === 0);
    next.setAttribute("aria-disabled", first + pageSize >= found.length);
  }

  if (rows.length > Math.min(pageSize, 10) || shortens) {
    const pager = rows.length > pageSize ? [previous, next] : [];
    root.append(el("div.toolbar", {}, search, count, ...pager, shortens ? full : null));
  }
  root.append(el(`div.scroll.${breadth}`, {}, el("table", { "aria-label": noun }, el("thead", {}, el("tr", {}, ...heads)), body)));
  draw();
};
