// The parts that overviews share: the verdict, the leading failure, the list of causes, filters and grids.

const WORDS = { PASS: "pass", KEEP: "pass", FAIL: "unsafe", REJECT: "unsafe" };

function verdict(...more) {
  const mark = WORDS[data.word];
  const word = mark ? badge(mark, data.word) : h("span.badge.error", data.word);
  const when = data.started && new Date(data.started).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return h("header.verdict",
    h("h1", { tabindex: -1 }, word, " ", h("span", capital(data.reason))),
    data.cast && castOf(data.cast, ["Started", when]), more);
}

const smallest = ({ faults }) => faults?.length > 0 && h("span.hint.schedule", "Smallest schedule: ", h("code", faults.join(", ")));
const remedy = (cause) => cause.remedy && h("span.hint", `Usual remedy: ${cause.remedy}`);

function lead(cause, count) {
  const episode = held.get(cause.episode);
  return h("section.card.lead", { "aria-label": "The leading failure" },
    h("header",
      h("p.eyebrow", h("strong", episode.scenario), h("span", { dir: "auto" }, episode.title), h("span.count", count)),
      h("h2.story", sentence(episode.sentence)), particulars(episode), smallest(cause), remedy(cause), replay(episode.replay)),
    lanes(episode, telling(episode)),
    h("footer", h("a", { href: route("episode", cause.episode) }, "Open this episode: every step, the checks and the state →")));
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups.values()];
}

/** A list of links, each with a name, a story and a count. */
function entries(heading, items, draw) {
  const list = h("ul.entries");
  const entry = (item) => {
    const { href, name, story, aside, count } = draw(item);
    return h("li", h(href ? "a" : "div", { href },
      h("strong", name), h("span.told", h("bdi", story), aside && h("span.hint", aside)), h("span.count", count)));
  };
  return h("div.group", h("h3", heading), list, paged(list, items, 15, entry));
}

function causes(total) {
  return grouped(data.causes, (cause) => `${cause.mark} ${cause.check}`).map((group) => {
    const { mark, heading, check } = group[0];
    return entries([namedSign(mark), h("span", heading, " ", check && h("code.hint", check)), total?.(group)], group, (cause) => {
      const why = cause.reason;
      const title = cause.title ?? held.get(cause.episode)?.title;
      const aside = [title && why, smallest(cause), remedy(cause), cause.aside && h("span.hint", cause.aside)];
      return { href: route("episode", cause.episode), name: cause.scenario, story: title || why, aside, count: cause.count };
    });
  });
}

const filters = new Map();
/** The ids that the filter lets through, in the page's order; null if there is no filter. */
let narrowed = null;

/** A search box and a toggle for each choice, kept in the address. `draw` gets a test of a choice and a text, and returns the ids that fit and their view. */
function filtered(id, choices, draw) {
  let chosen = "";
  const results = h("div");
  const status = h("p.hint", { role: "status" });
  const input = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: changed });
  const buttons = choices.map(({ key, label, count, title }) => h("button.choice", {
    type: "button",
    title,
    value: key,
    onclick() {
      chosen = chosen === key ? "" : key;
      changed();
    },
  }, label, h("span.count", number(count))));

  function redraw() {
    const words = input.value.normalize().toLowerCase().split(/\s+/).filter(Boolean);
    const fits = (key, text) => (!chosen || key === chosen) && words.every((word) => text().includes(word));
    const filtering = Boolean(chosen) || words.length > 0;
    const [found, drawn] = draw(fits, filtering);
    narrowed = filtering ? found.filter(Boolean) : null;
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === chosen);
    status.textContent = filtering ? (found.length ? `${number(found.length)} found` : "Nothing fits this filter.") : "";
    results.replaceChildren();
    add(results, drawn);
  }
  function changed() {
    const query = new URLSearchParams(Object.entries({ q: input.value, show: chosen }).filter(([, value]) => value));
    history.replaceState(null, "", `${route(id)}?${query}`);
    redraw();
  }
  filters.set(id, (query) => {
    if (!location.hash.includes("?") && narrowed) return changed(); // the top bar's link leaves the filter as it is
    const [text, choice] = [query.get("q") ?? "", query.get("show") ?? ""];
    if (text === input.value && choice === chosen) return;
    [input.value, chosen] = [text, choice];
    redraw();
  });
  redraw();
  return [h("div.filters", input, buttons), status, results];
}

/** The filter's toggles, which are the grid's legend too. */
function markChoices(briefs) {
  const counts = new Map(grouped(briefs, (brief) => brief.mark).map((group) => [group[0].mark, group.length]));
  return Object.keys(MARKS).filter((mark) => counts.has(mark)).map((mark) => (
    { key: mark, label: [sign(mark), MARKS[mark][1]], count: counts.get(mark), title: capital(data.meanings[mark]) }));
}

function cell(brief) {
  const label = `${brief.name}: ${data.meanings[brief.mark]}`;
  const attributes = { "aria-label": label, title: brief.reason ? `${label}\n${brief.reason}` : label };
  if (!brief.id) return h(`span.sign.${brief.mark}`, { ...attributes, role: "img" }, MARKS[brief.mark][0]);
  return h(`a.cell.sign.${brief.mark}`, { ...attributes, href: route("episode", brief.id), tabindex: -1 }, MARKS[brief.mark][0]);
}

/** Makes a grid one tab stop, inside which the arrow keys move to the nearest cell. */
function roving(grid) {
  grid.querySelector(".cell")?.setAttribute("tabindex", 0);
  grid.addEventListener("focusin", ({ target }) => {
    if (!target.matches(".cell")) return;
    grid.querySelector(".cell[tabindex='0']")?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
  });
  grid.addEventListener("keydown", (event) => {
    if (!event.target.matches(".cell") || event.altKey || event.metaKey) return;
    const cells = [...grid.querySelectorAll(".cell")];
    const at = cells.indexOf(event.target);
    const moves = {
      ArrowLeft: () => cells[at - 1],
      ArrowRight: () => cells[at + 1],
      ArrowUp: () => inNextLine(event.target, cells.slice(0, at).reverse()),
      ArrowDown: () => inNextLine(event.target, cells.slice(at + 1)),
      Home: () => cells[0],
      End: () => cells.at(-1),
    };
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    moves[event.key]()?.focus();
  });
  return grid;
}

function inNextLine(from, cells) {
  const here = from.getBoundingClientRect();
  let best = null;
  for (const cell of cells) {
    const { top, left } = cell.getBoundingClientRect();
    if (top === here.top) continue;
    if (best && top !== best.top) break;
    const off = Math.abs(left - here.left);
    if (!best || off < best.off) best = { cell, top, off };
  }
  return best?.cell;
}

function notes(lines) {
  const list = h("ul.notes");
  return lines.length > 0 && [list, paged(list, lines, 10, (line) => h("li", line))];
}
