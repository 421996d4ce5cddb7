widgets.memory = (root, { steps, isBound }) => {
  const bytes = steps.map(([count]) => count);
  const peak = bytes.reduce((best, count, place) => (count > bytes[best] ? place : best), 0);
  const height = (place) => (100 - (100 * bytes[place]) / bytes[peak]).toFixed(2);
  const gap = steps.length <= 200 ? 0.12 : 0;
  const column = (place) => `M${place + gap / 2} 100V${height(place)}h${1 - gap}V100z`;
  // At least a few pixels wide, however many operators there are.
  const thick = Math.max(1, steps.length / 400);
  const cursor = svg("rect.cursor", { width: thick, height: 100 });
  const frame = { viewBox: `0 0 ${steps.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const all = svg("path", { d: steps.map((_, place) => column(place)).join("") });
  const marked = svg("rect.peak", { x: peak + (1 - thick + gap) / 2, width: thick - gap, height: 100 });
  const chart = el("div.chart.tall", {}, svg("svg.bars", frame, all, marked, cursor));

  const flag = el("span.flag", {}, `${isBound ? "highest known" : "peak"}: ${steps[peak][1]}`);
  const along = (100 * (peak + 0.5)) / steps.length;
  flag.style.left = `${along}%`;
  // Moved back by the same share of itself, it stays within the chart at any width.
  flag.style.transform = `translateX(-${along}%)`;
  const readout = el("p.status");
  scrub(chart, "Operator", steps.length, peak, (place) => {
    const [, size, operator, name] = steps[place];
    cursor.setAttribute("x", place + (1 - thick) / 2);
    readout.replaceChildren(el("b", {}, isBound ? `at least ${size}` : size), ` at ${operator} `, el("code", {}, name));
    allowBreaks(readout);
    return readout.textContent;
  });
  root.append(el("div.flags", {}, flag), chart, readout);
};
