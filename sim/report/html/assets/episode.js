// One episode's own view.

const STATUSES = {
  fail: ["fail", "Failed"],
  error: ["error", "Broke"],
  note: ["server", "Note"],
  not_judged: ["not_run", "Not judged"],
};

const verdictBadge = (mark) => badge(mark, { unsafe: "Failed: unsafe", unfinished: "Failed: goal missed" }[mark]);

function titleOf(mark, name, title) {
  return h("p.eyebrow", verdictBadge(mark), h("strong", name), title && h("span", { dir: "auto" }, title));
}

function episodeView(id, episode, brief) {
  const excused = ["misled", "server"].includes(brief?.mark);
  const finding = data.causes?.find((cause) => cause.episode === id);
  const at = episode.checks.find((check) => check.status === "fail" && check.at.length)?.at[0];
  const farDown = episode.rows.findIndex((row) => positions(row).includes(at)) > 3;
  return [
    h("header.verdict",
      titleOf(episode.mark, brief?.name ?? `${episode.scenario} · trial ${episode.trial}`, episode.title),
      h("h1.story", { tabindex: -1 }, sentence(episode.sentence)),
      particulars(episode),
      farDown && h("p", h("a", { href: route("episode", id, at) }, "Go to the step that failed ↓")),
      finding && [smallest(finding), remedy(finding)],
      excused && h("p.warning", `The search does not hold this against the agent: ${data.meanings[brief.mark]}.`),
      castOf(episode.cast),
      replay(episode.replay)),
    h("div.card", lanes(episode)),
    section("state", "Change in state", "", stateChanges(episode)),
    section("checks", "Checks", "", checks(id, episode)),
    episode.spend && h("p.hint.spent", episode.spend),
  ];
}

function stateChanges({ changes, more_changes }) {
  if (!changes.length) return h("p.hint", "No change was recorded.");
  const line = ({ path, before, after }) => h("li",
    h("span.what", before === null ? "+ Added" : after === null ? "− Removed" : "~ Changed"),
    h("code.name", path),
    h("code.value", [before, after].filter((value) => value !== null).map((value, at) => [at > 0 && " → ", h("bdi", value)])));
  return [h("ul.ledger", changes.map(line)), more_changes && h("p.hint", "More are in the episode’s file.")];
}

function checks(id, episode) {
  const drawn = new Set(episode.rows.flatMap(positions));
  const line = (what, name, ...reason) => h("li", h("span.what", what), h("span", name), h("span.value", reason));
  const found = Object.entries(STATUSES).flatMap(([status, [mark, word]]) =>
    episode.checks.filter((check) => check.status === status).map((check) => line(
      h(`strong.ink.${mark}`, status === "note" ? word : `${MARKS[mark][0]} ${word}`),
      [h("code.name", check.name), h("span.hint", ` ${check.kind}`)],
      h("bdi", check.reason), " ",
      drawn.has(check.at[0]) && h("a", { href: route("episode", id, check.at[0]) }, "Show where"))));
  const passed = episode.checks.filter((check) => check.status === "pass");
  return h("ul.ledger", found,
    episode.unfired.map((fault) => line(h("strong", "Note"), h("code.name", fault), "This planned fault never fired.")),
    passed.length > 0 && h("li", h("span.what", h("strong.ink.pass", "✓ Passed")),
      h("span.names", passed.map((check) => [h("code", check.name, check.name === "no_trade_advice" && " (the rules found none)"), " "]))));
}

/** For an episode that is not in the file: what is known of it, and one that ended the same way. */
function briefView(brief, like) {
  const outside = "This episode was left out of the sample, so its conversation is only in its own file. ";
  return [
    h("header.verdict",
      titleOf(brief.mark, brief.name, brief.title),
      h("h1.story", { tabindex: -1 }, brief.mark === "pass" ? "No check failed." : brief.reason || capital(data.meanings[brief.mark])),
      brief.faults.length > 0 && h("p.hint", "Faults: ", h("code", brief.faults.join(", "))),
      brief.file && h("p", outside, like && h("a", { href: route("episode", like.id) }, "Open one that ended the same way")),
      brief.file && data.replayable && replay(`sim replay ${brief.file}`)),
  ];
}

const held = new Map(Object.entries(data.episodes ?? {}));

/** The route's view, among `briefs`: a map of every episode of the report, held in full or not. */
function episodePage(id, briefs) {
  const brief = briefs.get(id);
  const steps = narrowed?.includes(id) ? narrowed : [...new Set([...briefs.keys(), ...held.keys()])].filter((other) => held.has(other) || other === id);
  const around = { kind: "episode", id, ids: steps };
  if (held.has(id)) return { ...around, title: id, body: episodeView(id, held.get(id), brief) };
  if (!brief) return null;
  const alike = (other) => held.has(other.id) && other.mark === brief.mark && `${other.failed}` === `${brief.failed}`;
  const others = [...briefs.values()].filter(alike);
  return { ...around, title: id, body: briefView(brief, others.find((other) => other.scenario === brief.scenario) ?? others[0]) };
}

function wordsOf(episode) {
  if (!episode) return "";
  const items = episode.rows.flatMap(({ saw, did }) => [saw ?? {}, ...did]);
  const words = items.map((item) => [item.kind !== "fault" && item.text?.join(""), item.name, item.fields, item.seen, item.result]);
  return [words, episode.sentence.join(""), episode.stop?.reason, episode.checks.map((check) => check.reason)].flat(Infinity).filter(Boolean).join("\n");
}

const failedTag = (check) => `failed:[${check}]`;
const spoken = new Map();

/** What a search looks in: the words of a held episode, and the brief of any. */
function searchText(brief) {
  if (!spoken.has(brief)) {
    spoken.set(brief, [brief.id, brief.title, brief.reason, brief.failed?.map(failedTag), brief.faults, wordsOf(held.get(brief.id))].flat().join("\n").toLowerCase());
  }
  return spoken.get(brief);
}
