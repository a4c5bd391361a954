// A run's overview.

const KIND = "Run";
const titles = new Map([...held.values()].map((episode) => [episode.scenario, episode.title]));
const severity = (briefs) => Object.keys(MARKS).findIndex((mark) => briefs.some((brief) => brief.mark === mark));

const scenarios = data.scenarios.map(({ id, stem, trials }) => {
  const title = titles.get(id);
  const briefs = trials.map((ending, at) => {
    const [mark, reason, failed, faults] = data.endings[ending];
    const file = mark !== "not_run" && `${stem}${at + 1}.json`;
    return { id: `${id}-${at + 1}`, name: `${id} · trial ${at + 1}`, scenario: id, title, mark, reason, failed, faults, file };
  });
  return { id, title, briefs, severity: severity(briefs) };
}).sort((a, b) => a.severity - b.severity);
const briefs = new Map(scenarios.flatMap((scenario) => scenario.briefs).map((brief) => [brief.id, brief]));

const detail = (kind, id) => (kind === "episode" ? episodePage(id, briefs) : null);

function overview() {
  const first = data.lead;
  return [
    verdict(),
    first && lead(first, `${counted(first.trials, "trial")} ended this way`),
    first && section("failures", "Failures", "The commonest cause first. A trial counts under every check that it failed.", causes(total)),
    section("reliability", "Reliability", "pass^k is the chance that k trials of a scenario all pass; pass@k, that at least one does. Bars are 95% intervals.", reliability()),
    section("trials", "Trials", `A square for each trial, worst scenarios first. ${data.sample}`,
      filtered("trials", markChoices(briefs.values()), trials)),
    section("stages", "Stages", "How often each stage of an answer went right.", stages(data.stages)),
    section("cost", "Cost", "", h("p", data.spend || `No tokens were recorded${data.cast.scripted ? ": the scripted model uses none" : ""}.`)),
    data.notes.length > 0 && section("notes", "Notes", "", notes(data.notes)),
  ];
}

function total(group) {
  const { check } = group[0];
  const query = new URLSearchParams(check ? { q: failedTag(check) } : { show: "error" });
  return h("a.count", { href: `${route("trials")}?${query}`, title: "Show only these trials" },
    counted(group.reduce((sum, cause) => sum + cause.trials, 0), "trial"));
}

function reliability() {
  const figure = (value) => value.toFixed(3);
  const rows = data.curve.map((point) => [number(point.k), h("strong", figure(point.all)), point.interval.map(figure).join(" to "), figure(point.any)]);
  return [
    data.errors > 0 && h("p.warning", `Incomplete: ${counted(data.errors, "trial")} broke or did not run, and each counts as no pass.`),
    h("div.halves", chart(data.curve), table("lrrr", ["k", "pass^k", "95% interval", "pass@k"], rows)),
  ];
}

function trials(fits) {
  const rows = scenarios
    .map((scenario) => ({ ...scenario, found: scenario.briefs.filter((brief) => fits(brief.mark, () => searchText(brief))) }))
    .filter((scenario) => scenario.found.length);
  const list = h(data.scenarios[0].trials.length > 12 ? "ul.trials.long" : "ul.trials");
  const more = paged(list, rows, 30, ({ id, title, briefs, found }) => {
    const cells = h("div.cells");
    const ran = briefs.filter((brief) => brief.mark !== "not_run").length;
    const passes = briefs.filter((brief) => brief.mark === "pass").length;
    return h("li", h("p.scenario", h("strong", id), h("span", { dir: "auto" }, title)),
      h("div.squares", cells, paged(cells, found, 100, cell)),
      h("span.count", ran ? `${number(passes)} of ${number(ran)} passed` : "None ran"));
  });
  return [rows.flatMap((row) => row.found.map((brief) => brief.id)), [roving(list), more]];
}

function stages({ rows, compared, remarks }) {
  const headings = ["Stage and scorer", "Rate", "Floor", "Judged", "Change"].slice(0, compared ? 5 : 4);
  const line = (row) => [
    h("span.stage", h("span", row.stage), h("code", row.scorer)),
    row.low ? h("strong.ink.unsafe", h("small", "▼ low"), row.rate) : h("strong", row.rate),
    row.floor, row.judged, row.change,
  ].slice(0, headings.length);
  return [rows.length > 0 && table("lrrrr", headings, rows.map(line)), notes(remarks)];
}
