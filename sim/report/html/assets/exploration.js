// An exploration's overview: its findings, and a grid of call by fault for each scenario.

const KIND = "Exploration";

const inWords = (fault) => fault.replace(/^(.*):(.*):(\d+)$/, "$2 at $1 #$3") + ", then ";

const grids = data.grids.map((grid) => ({
  ...grid,
  rows: grid.rows.map((row) => ({
    ...row,
    cells: new Map(Object.entries(row.cells).map(([kind, found]) => [kind, {
      ...found,
      id: found.episode,
      name: `${grid.scenario} · ${row.after.map(inWords).join("")}${kind} at ${row.tool} #${row.nth}`,
      scenario: grid.scenario,
      title: grid.title,
      faults: [...row.after, `${row.tool}:${kind}:${row.nth}`],
    }])),
  })),
}));
const schedules = grids.flatMap((grid) => grid.rows).flatMap((row) => [...row.cells.values()]);
const columns = data.kinds.filter(([kind]) => grids.some((grid) => grid.rows.some((row) => row.target !== "model" && row.cells.has(kind))));
const briefs = new Map(schedules.filter((brief) => brief.id).map((brief) => [brief.id, brief]));

const detail = (kind, id) => (kind === "episode" ? episodePage(id, briefs) : null);

function overview() {
  const [first] = data.causes;
  const hint = `A row is a call, a column is a fault, and a square is the episode in which that fault struck that call. ${data.sample}`;
  return [
    verdict(),
    first && data.word === "FAIL" && lead(first, first.count),
    first && section("findings", "Findings", "Grouped by cause. Each leads to its smallest episode.", causes()),
    grids.length > 0 && section("grid", "Coverage", hint, filtered("grid", markChoices(schedules), coverage)),
    section("notes", "Cost and notes", "", notes(data.notes)),
  ];
}

function coverage(fits, filtering) {
  const found = new Set(schedules.filter((brief) => fits(brief.mark, () => `${brief.scenario} ${searchText(brief)}`.toLowerCase())));
  const shown = grids
    .map((grid) => ({ ...grid, rows: grid.rows.filter((row) => [...row.cells.values()].some((brief) => found.has(brief))) }))
    .filter((grid) => grid.rows.length || !filtering);
  const list = h("div");
  return [[...found].map((brief) => brief.id), [list, paged(list, shown, 8, (grid) => matrix(grid, found))]];
}

function matrix(grid, found) {
  const body = h("tbody");
  const call = (row) => h("tr",
    h("th", { scope: "row" }, h("code.name", `${row.tool} #${row.nth}`), " ", h("span.hint", `${row.target}, turn ${row.turn}`)),
    columns.map(([kind]) => h("td", found.has(row.cells.get(kind)) && cell(row.cells.get(kind)))));
  const more = paged(body, grouped(grid.rows, (row) => `${row.after}`), 6, (rows) => {
    // Few kinds of fault strike a model call, so those calls share a line for each, outside the columns.
    const models = rows.filter((row) => row.target === "model");
    const earlier = rows[0].after.join(", ");
    return [
      earlier && h("tr.after", h("th", { colspan: columns.length + 1 }, h("span", "Calls made after ", h("code", earlier)))),
      ...rows.filter((row) => row.target !== "model").map(call),
      ...[...(models[0]?.cells.keys() ?? [])].map((kind) => h("tr.models", h("td", { colspan: columns.length + 1 },
        h("div.cells", h("span.hint", h("code", kind), " at each model call:"),
          models.map((row) => row.cells.get(kind)).filter((brief) => found.has(brief)).map(cell))))),
    ].filter(Boolean);
  });
  const head = h("tr", h("td"), columns.map(([kind, summary]) => h("th", { scope: "col", title: summary }, h("span", kind))));
  return h("div.group",
    h("h3.scenario", h("strong", grid.scenario), h("span", { dir: "auto" }, grid.title),
      held.has(grid.baseline) && h("a", { href: route("episode", grid.baseline) }, "Baseline episode")),
    grid.note && h("p.hint", grid.note),
    grid.rows.length > 0 && h("div.scroll", roving(h("table.matrix", h("thead", head), body))), more);
}
