// Heights go by the square root, so that a thin tail shows beside a tall peak.
function histogramBars({ counts }, gap) {
  const tallest = Math.max(...counts);
  const outline = counts.map((count, place) => {
    const height = count && Math.max(Math.sqrt(count / tallest) * 100, 3);
    return `M${place + gap / 2} 100v${-height.toFixed(1)}h${1 - gap}V100z`;
  });
  const frame = { viewBox: `0 0 ${counts.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  return svg("svg.bars", frame, svg("path", { d: outline.join("") }));
}

widgets.histogram = (root, data) => {
  const { counts, low, high, inner, hasTicks } = data;
  const edge = (at) => (at === 0 ? low : at === counts.length ? high : inner[0] + (at - 1) * (inner[1] - inner[0]));
  const short = (value) => {
    const plain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e7);
    return plain ? String(Number(value.toPrecision(4))) : value.toExponential(2);
  };
  const total = counts.reduce((sum, count) => sum + count);
  const bars = histogramBars(data, counts.length > 1 ? 0.12 : 0.96);
  const cursor = bars.appendChild(svg("rect.cursor", { width: 1, height: 100 }));
  const chart = el("div.chart", {}, bars);
  const readout = el("span.readout");
  scrub(chart, "Histogram bin", counts.length, counts.indexOf(Math.max(...counts)), (place) => {
    cursor.setAttribute("x", place);
    const range = `${short(edge(place))} to ${short(edge(place + 1))}`;
    readout.textContent = `${range}: ${percent(counts[place], total)}, ${grouped(counts[place])} values`;
    return readout.textContent;
  });
  if (!hasTicks) {
    root.append(chart, el("p.axis", {}, el("span", {}, short(low)), readout, el("span", {}, short(high))));
    return;
  }
  const tallest = Math.max(...counts);
  for (const count of new Set([1, 4, 16].map((part) => Math.ceil(tallest / part)))) {
    chart.appendChild(el("div.level", {}, el("span", {}, grouped(count)))).style.top = `${100 - Math.sqrt(count / tallest) * 100}%`;
  }
  const ticks = [...new Set([0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * counts.length) / 4)))].map((at) => {
    const tick = el("span.tick", {}, el("span", {}, short(edge(at))));
    tick.style.left = `${(100 * at) / counts.length}%`;
    // Moved back by the same share of itself, the label stays within the chart.
    tick.firstChild.style.transform = `translateX(-${tick.style.left})`;
    return tick;
  });
  root.append(chart, el("div.ticks", {}, ...ticks), el("p.status", {}, readout));
};
