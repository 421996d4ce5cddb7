widgets.memory = (root, { steps, bound }) => {
  const peak = steps.reduce((best, step, place) => (step[2] > steps[best][2] ? place : best), 0);
  const height = (bytes) => (100 - (100 * bytes) / steps[peak][2]).toFixed(2);
  const gap = steps.length <= 200 ? 0.12 : 0;
  const column = (place) => `M${place + gap / 2} 100V${height(steps[place][2])}h${1 - gap}V100z`;
  // At least a few pixels wide, however many operators there are.
  const thick = Math.max(1, steps.length / 400);
  const cursor = svg("rect.cursor", { width: thick, height: 100 });
  const frame = { viewBox: `0 0 ${steps.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const all = svg("path", { d: steps.map((_, place) => column(place)).join("") });
  const marked = svg("rect.peak", { x: peak + (1 - thick + gap) / 2, width: thick - gap, height: 100 });
  const chart = el("div.chart.tall", {}, svg("svg.bars", frame, all, marked, cursor));

  const flag = el("span.flag", {}, `peak: ${bound}${steps[peak][3]}`);
  const along = (100 * (peak + 0.5)) / steps.length;
  flag.style.left = `${along}%`;
  flag.style.transform = `translateX(-${along < 10 ? 0 : along > 90 ? 100 : 50}%)`;
  const readout = el("p.status");
  scrub(chart, "Operator", steps.length, peak, (place) => {
    const [name, type, , size] = steps[place];
    cursor.setAttribute("x", place + (1 - thick) / 2);
    const where = ` at operator ${grouped(place + 1)} of ${grouped(steps.length)}: ${type} `;
    readout.replaceChildren(el("b", {}, bound + size), where, el("code", {}, name));
    return readout.textContent;
  });
  root.append(el("div.flags", {}, flag), chart, readout);
};
