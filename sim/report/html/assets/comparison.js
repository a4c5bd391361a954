// A comparison's overview, and one pair of trials at their first difference.

const KIND = "Comparison";
const SIDES = ["Baseline", "Candidate"];
const pairs = new Map(Object.entries(data.pairs));

function detail(kind, id) {
  if (kind === "pair" && pairs.has(id)) return { kind, id, ids: narrowed?.includes(id) ? narrowed.filter((other) => pairs.has(other)) : [...pairs.keys()], title: id, body: pairView(id) };
  const [, name, pair] = (kind === "episode" && id.match(/^(baseline|candidate):(.*)$/s)) || [];
  const episode = pairs.get(pair)?.sides[name === "baseline" ? 0 : 1];
  return episode && { kind, id, ids: [...pairs.keys()].map((other) => `${name}:${other}`), title: id, body: episodeView(id, episode) };
}

function overview() {
  const [first] = pairs.keys();
  const side = ({ path, cast }, at) => h("div", h("p", h("strong", SIDES[at]), " ", h("code", path)), cast && castOf(cast));
  const differences = data.differences.map((line) => h("p.warning", `Also different: ${line}`));
  const legend = h("p.legend", SIDES.map((name, at) => h("span", h(at ? "i" : "i.before"), name)));
  const choices = grouped(data.changes, (group) => group.change).map((groups) => (
    { key: groups[0].change, label: groups[0].change, count: groups.reduce((sum, group) => sum + group.trials.length, 0) }));
  return [
    verdict(data.listed.length > 0 && h("div.listed", notes(data.listed)), h("p.remarks", data.remarks.join(" ")), differences, h("div.halves.sides", data.sides.map(side))),
    first && h("section.card.lead", { "aria-label": "The leading change" },
      h("header", pairTitle(first)), parting(first, 4),
      h("footer", h("a", { href: route("pair", first) }, "Open this pair →"))),
    section("figures", "Figures", "pass^k is the chance that k trials of a scenario all pass. Bars are 95% intervals.",
      h("div.halves", h("div", chart(...data.sides.map((one) => one.curve)), legend), table("lrrr", ["", ...SIDES, "Change"], data.figures))),
    section("changes", "Changes", data.changes.length ? data.sample : "Every paired trial passed in both runs.",
      data.changes.length > 0 && filtered("changes", choices, changes)),
  ];
}

function changes(fits) {
  const title = (group) => pairs.get(group.pair)?.sides[1].title ?? "";
  const text = (group) => [group.scenario, title(group), group.reason, pairs.get(group.pair)?.sides.map(wordsOf)].join("\n").toLowerCase();
  const found = data.changes.filter((group) => fits(group.change, () => text(group)));
  const lists = grouped(found, (group) => group.change).map((groups) => entries(groups[0].change, groups, (group) => ({
    href: group.pair && route("pair", group.pair),
    name: group.scenario,
    story: title(group) || group.reason,
    aside: title(group) && group.reason,
    count: [counted(group.trials.length, "trial"), h("span.shift", namedSign(group.marks[0]), "→", namedSign(group.marks[1]))],
  })));
  return [found.flatMap((group) => group.trials), lists];
}

function pairTitle(id, tag = "h2") {
  const { change, sides } = pairs.get(id);
  const worse = sides[1].mark === "pass" || sides[0].mark === "error" ? 0 : 1;
  const [opening, ...rest] = sides[worse].sentence;
  return [
    h("p.eyebrow", h("strong", `${sides[1].scenario} · trial ${sides[1].trial}`), h("span", { dir: "auto" }, sides[1].title)),
    h(`${tag}.story`, { tabindex: -1 }, h("strong", `${change}.`), ` In the ${SIDES[worse].toLowerCase()}, `,
      sentence([opening[0].toLowerCase() + opening.slice(1), ...rest])),
    particulars(sides[worse]),
    replay(sides[worse].replay, `the ${SIDES[worse].toLowerCase()}`),
  ];
}

function pairView(id) {
  return [h("header.verdict", pairTitle(id, "h1")), h("div.card", parting(id, Infinity))];
}

/** What both did alike, once; then each side's next `most` steps. */
function parting(id, most) {
  const { sides, parting } = pairs.get(id);
  const starts = sides.map(({ rows }, side) => {
    const at = parting ? rows.findIndex((row) => positions(row).some((position) => position >= parting[side])) : -1;
    return at < 0 ? rows.length : at;
  });
  const start = Math.min(...starts);
  const shared = sides[0].rows.slice(most === Infinity ? 0 : Math.max(0, start - 1), start);
  const column = (episode, side) => {
    const rest = episode.rows.slice(start);
    return h("div.side",
      h("p.eyebrow", h("strong", SIDES[side]), verdictBadge(episode.mark),
        h("a.count", { href: route("episode", `${SIDES[side].toLowerCase()}:${id}`) }, "Whole episode")),
      lanes(episode, rest.slice(0, most), { gaps: false }),
      rest.length > most && h("p.aside", `… ${counted(rest.length - most, "more step")}`),
      !rest.length && !episode.stop && h("p.aside", "It did nothing more."));
  };
  const columns = sides.map(column);
  if (parting) markArguments(columns);
  return [
    shared.length > 0 && h("div.shared", lanes(sides[0], shared, { gaps: false, ending: false })),
    h("p.parting", parting ? "First difference" : "Every step was the same"),
    h("div.split", columns),
  ];
}

/** Where both sides part at a call to the same tool, marks the arguments that only one of them gave. */
function markArguments(columns) {
  const calls = columns.map((column) => column.querySelector("li.step .saw"));
  const [before, after] = calls.map((call) => call?.querySelector(".name")?.textContent);
  if (!before || before !== after) return;
  const given = calls.map((call) => [...call.querySelectorAll(".fields > span")]);
  given.forEach((fields, side) => {
    const others = given[1 - side].map((field) => field.textContent);
    for (const field of fields) field.classList.toggle("differs", !others.includes(field.textContent));
  });
}
