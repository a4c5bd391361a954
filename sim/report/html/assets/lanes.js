// An episode in two lanes: what the agent saw, and what the world did.

const positions = (row) => [row.at, ...row.did.map((item) => item.at)];

function fields(pairs) {
  return pairs.length > 0 && h("div.fields", pairs.map(([name, value]) => [h("span", h("i", `${name} `), h("bdi", value)), " "]));
}

function saw(item) {
  if (item.text) {
    const text = byTurns(item.text, (quote) => h("mark", quote));
    return [{ user: "User", tool: "Tool" }[item.kind] ?? "Agent", [
      item.aside && h("p.aside", item.aside),
      h(`p.said.${item.kind}`, { dir: "auto" }, item.text.join("") ? text : h("i", "(nothing)")),
      item.result && h("details", h("summary.reply", h("span", "Shortened here. The answer as it was given")), h("pre", { tabindex: 0 }, item.result)),
      item.by?.length > 0 && h("p.objected", "✕ Fails ", item.by.join(", ")),
    ]];
  }
  if (item.kind === "approval") return ["User", h("div.said.user", item.name, fields(item.fields))];
  if (item.kind === "model") return ["Model", h("p.reply.bad", item.seen)];
  const reply = item.ok ? "reply" : "reply.bad";
  return [item.number ? `Call ${item.number}` : "Local", [
    h("code.name", item.name),
    fields(item.fields),
    item.result ? h("details", h(`summary.${reply}`, h("span", item.seen)), h("pre", { tabindex: 0 }, item.result)) : h(`p.${reply}`, item.seen),
  ]];
}

function did(item, episode, originals) {
  if (item.kind === "fault") {
    return h("div.event.fault", { "data-at": item.at },
      h("p", h("span.label", "Fault"), h("code.name", item.name)), h("p.text", item.text));
  }
  const source = item.original != null && episode.rows.find((row) => positions(row).includes(item.original));
  const objection = source?.saw?.number ? `${capital(item.objection)}${item.label === "Sent" ? ", first as" : " of"} call ${source.saw.number}` : item.objection && capital(item.objection);
  const blamed = item.objection && item.by !== "server";
  return h(blamed ? "div.event.blamed" : "div.event", { "data-at": item.at, "data-original": item.original },
    h("p", h("span.label", item.label), h("code.name", item.name),
      objection ? h("span.tag", blamed && "✕ ", objection) : originals.has(item.at) && h("span.tag", "Original")),
    fields(item.fields),
    item.later > 0 && h("p.text", `It landed late, after ${counted(item.later, "more call")}.`));
}

function step(who, seen, done = [], at = null) {
  return h("li.step", { "data-at": at, tabindex: -1 },
    h("div.who", who), h("div.saw", seen),
    h("div.did", done.length > 0 && [h("p.lane-name", "What the world did"), done]));
}

/** `rows` may be a part of the episode's; each stretch that is left out becomes one line. */
function lanes(episode, rows = episode.rows, { gaps = true, ending = true } = {}) {
  const originals = new Set(episode.rows.flatMap((row) => row.did.map((item) => item.original)));
  const kept = new Set(rows);
  const list = h("ol", rows === episode.rows && episode.history.map((said) => {
    const [who, seen] = saw({ ...said, aside: "Pinned history" });
    return step(who, seen);
  }));
  let skipped = 0;
  const gap = () => {
    if (skipped && gaps) list.append(step("", h("p.aside", `… ${counted(skipped, "more step")}`)));
    skipped = 0;
  };
  for (const row of episode.rows) {
    if (!kept.has(row)) {
      skipped += 1;
      continue;
    }
    gap();
    const [who, seen] = row.saw ? saw(row.saw) : ["", ""];
    const item = step(who, seen, row.did.map((event) => did(event, episode, originals)), row.at);
    item.classList.toggle("turn", row.saw?.kind === "user");
    list.append(item);
  }
  gap();
  if (episode.stop && ending) list.append(step("End", stopped(episode.stop)));
  const idle = episode.rows.every((row) => !row.did.length) && h("span.hint", ": nothing changed");
  const head = h("div.step.head", h("div.saw", "What the agent saw"), h("div.did", h("p", "What the world did", idle)));
  return tied(h("div.lanes", head, list));
}

function stopped({ by, reason, traceback }) {
  return [
    h("p.reply.bad", by === "agent" ? reason : `${by}: ${reason}`),
    traceback && h("details", h("summary.reply", h("span", "Traceback")), h("pre", { tabindex: 0 }, traceback)),
  ];
}

/** Draws a bracket from each duplicate to its original, wherever the layout puts them. */
function tied(box) {
  const ties = [...box.querySelectorAll("[data-original]")].slice(0, 50).flatMap((copy) => {
    const original = box.querySelector(`.event[data-at="${Number(copy.dataset.original)}"]`);
    return original ? [[original, copy, box.appendChild(h("div.tie"))]] : [];
  });
  const place = () => {
    const frame = box.getBoundingClientRect();
    for (const [original, copy, line] of ties) {
      const [upper, lower] = [original, copy].map((end) => end.getBoundingClientRect()).sort((a, b) => a.top - b.top);
      line.style.top = `${upper.top - frame.top + 18}px`;
      line.style.left = `${upper.right - frame.left}px`;
      line.style.height = `${lower.top - upper.top}px`;
    }
  };
  if (ties.length) new ResizeObserver(place).observe(box);
  return box;
}

/** The few rows that show a failure: the request, those that its check cites, and the nearest to them. */
function telling(episode, most = 6) {
  const { rows } = episode;
  const cited = rows.flatMap((row, at) => (positions(row).some((p) => episode.cited.includes(p)) ? [at] : []));
  const anchors = cited.length ? cited.slice(0, 3) : [rows.length - 1];
  const request = rows.findLastIndex((row, at) => at <= anchors[0] && row.saw?.kind === "user");
  const distance = (at) => (at === request ? 0 : Math.min(...anchors.map((anchor) => Math.abs(at - anchor))));
  const nearest = new Set([...rows.keys()].filter((at) => at >= request).sort((a, b) => distance(a) - distance(b)).slice(0, most));
  return rows.filter((_, at) => nearest.has(at));
}
