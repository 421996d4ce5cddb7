// One column for each version, oldest first. The scale starts at zero, so that creep looks as large as it is.
widgets.history = (root, { title, points, budget }) => {
  const top = Math.max(...points.map(({ value }) => value ?? 0), budget?.value ?? 0) || 1;
  const height = (value) => 100 - (100 * value) / top;
  const gap = points.length <= 200 ? 0.12 : 0;
  const columns = (wanted) => ({
    d: points.map((point, place) => (wanted(point) ? `M${place + gap / 2} 100V${height(point.value).toFixed(2)}h${1 - gap}V100z` : "")).join(""),
  });
  const cursor = svg("rect.cursor", { width: 1, height: 100 });
  const frame = { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const bars = svg("svg.bars", frame, svg("path", columns(({ value }) => value !== null)), svg("path.largest", columns(({ isLargest }) => isLargest)), cursor);
  const chart = el("div.chart.tall.history", {}, bars);
  if (budget) {
    const line = chart.appendChild(el("div.limit", {}, el("span", {}, budget.label)));
    line.style.top = `${height(budget.value)}%`;
  }
  const readout = el("p.status");
  const largest = points.findIndex(({ isLargest }) => isLargest);
  scrub(chart, `Version, for the ${title}`, points.length, largest < 0 ? points.length - 1 : largest, (place) => {
    const { figure, step, name, date, subject, isLargest } = points[place];
    cursor.setAttribute("x", place);
    const change = step ? `, ${step}${isLargest ? ", the largest step," : ""}` : "";
    readout.replaceChildren(el("b", {}, figure), `${change} at `, el("code", {}, name), ` on ${date}: ${subject}`);
    return readout.textContent;
  });
  const ends = [points[0], points.at(-1)].map(({ date, figure }) => el("span", {}, `${date}: ${figure}`));
  root.append(chart, el("p.axis", {}, ...ends), readout);
};
