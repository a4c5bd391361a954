// The pass^k curve with its interval. The table beside it has the same figures.

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Each series is a list of points, for the same values of k. Of two, the first is dashed, with hollow dots. */
function chart(...series) {
  const [width, height, left, top, bottom] = [440, 228, 40, 12, 182];
  const ks = series[0].map((point) => point.k);
  const x = (at) => left + ((at + 0.5) * (width - left)) / ks.length;
  const y = (value) => bottom - value * (bottom - top);
  const rules = [0, 0.25, 0.5, 0.75, 1].flatMap((value) => [
    svg("line", { class: "rule", x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, String(value)),
  ]);
  const middle = (at, down, text) => svg("text", { x: at, y: bottom + down, "text-anchor": "middle" }, text);
  const drawn = series.map((points, index) => {
    const across = (at) => x(at) + 10 * (index - (series.length - 1) / 2);
    const whisker = ({ interval: [low, high] }, at) => `M${across(at) - 4},${y(low)}h8m-4,0V${y(high)}m-4,0h8`;
    return svg("g", { class: index < series.length - 1 ? "before" : "now" },
      svg("path", { d: points.map(whisker).join("") }),
      svg("polyline", { points: points.map((point, at) => `${across(at)},${y(point.all)}`).join(" ") }),
      ...points.map((point, at) => svg("circle", { cx: across(at), cy: y(point.all), r: 3.5 })));
  });
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "pass^k against k, with its 95% interval" },
    ...rules, ...ks.map((k, at) => middle(x(at), 20, k < 1000 ? String(k) : `${k / 1000}k`)),
    middle((left + width) / 2, 41, "k, the number of trials that must all pass"), ...drawn);
}
