"use strict";
// The data, and the small parts that every view is made of. A string only ever becomes a text node.

const data = JSON.parse(document.getElementById("data").textContent);

// Each mark has a sign and a word, so that none depends on its colour.
const MARKS = {
  unsafe: ["✕", "Unsafe"],
  fail: ["✕", "Failed"],
  raised: ["!", "Raised"],
  unfinished: ["△", "Goal missed"],
  misled: ["m", "Misled"],
  server: ["s", "Server’s duplicate"],
  error: ["E", "Broke"],
  known: ["b", "Fails as the baseline"],
  pass: ["✓", "Passed"],
  no_effect: ["–", "No effect"],
  same: ["=", "Skipped"],
  not_run: ["?", "Not run"],
};
const KOREAN = /(\d{0,12}\p{Script=Hangul}(?:[^A-Za-z\n]*\p{Script=Hangul})?)/u;

/** An element. `spec` is "tag.class.class"; attributes are optional; empty children are left out. */
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value != null) element.setAttribute(name, value);
    }
  }
  return add(element, children);
}

function add(element, children) {
  for (const child of [children].flat(Infinity)) {
    if (typeof child === "string") element.append(...inLanguages(child));
    else if (child) element.append(child);
  }
  return element;
}

function inLanguages(text) {
  return byTurns(text.split(KOREAN), (part) =>
    Object.assign(document.createElement("span"), { lang: "ko", textContent: part }),
  ).filter(Boolean);
}

const byTurns = (parts, wrap) => parts.map((part, at) => (at % 2 ? wrap(part) : part));
const sentence = (parts) => byTurns(parts, (name) => h("code", name));
const capital = (text) => text.replace(/^(?!pass\^)./, (letter) => letter.toUpperCase());
const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const route = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

const sign = (mark) => h(`span.sign.${mark}`, { "aria-hidden": "true" }, MARKS[mark][0]);
const namedSign = (mark) => h(`span.sign.${mark}`, { role: "img", "aria-label": MARKS[mark][1], title: MARKS[mark][1] }, MARKS[mark][0]);
const badge = (mark, word = MARKS[mark][1]) => h(`span.badge.${mark}`, h("span", { "aria-hidden": "true" }, MARKS[mark][0]), word);

const particulars = (episode) => episode.particulars && h("p.particulars", h("bdi", episode.particulars));

function section(id, title, hint, ...children) {
  return h("section", { "data-section": id, "aria-label": title },
    h("h2", { tabindex: -1 }, title), hint && h("p.hint", hint), children);
}

/** `kinds` has a letter for each column: l for words, r for figures. */
function table(kinds, headings, rows) {
  const cell = (tag, value, at) => h(kinds[at] === "r" ? `${tag}.figure` : tag, value);
  return h("div.scroll", h("table.plain",
    h("thead", h("tr", headings.map((value, at) => cell("th", value, at)))),
    h("tbody", rows.map((row) => h("tr", row.map((value, at) => cell("td", value, at)))))));
}

/** Draws `step` items into `list`, and returns a button for more, so that a long run opens as fast as a short one. */
function paged(list, items, step, draw) {
  let shown = 0;
  const more = () => {
    const count = shown ? 10 * step : items.length > 1.25 * step ? step : items.length;
    const drawn = items.slice(shown, (shown += count)).map(draw).flat();
    add(list, drawn);
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    button.hidden = shown >= items.length;
    return drawn;
  };
  const onclick = () => more().map((item) => (item.matches("a") ? item : item.querySelector("a"))).find(Boolean)?.focus();
  const button = h("button.more", { type: "button", onclick });
  more();
  return button;
}

function castOf(cast, ...more) {
  const fact = ([name, value]) => h("div", h("dt", name), h("dd", value));
  const script = cast.scripted && h("span.caveat", " (a script that replays the scenario, not a language model)");
  const model = [cast.models.join(", ") || "none that could be seen", script];
  return h("dl.cast", [["Agent", cast.agent], ["Seed", cast.seed], ["Model", model], ...more].map(fact));
}

/** The command's paths, and an agent's, are relative to the folder in which the report was made. */
function replay(text, which = "it") {
  return text && h("div.replay", h("p.hint", `Replay ${which} with today’s agent code, from the folder `, h("code", data.folder)), command(text));
}

function command(text) {
  const code = h("code", text);
  const button = h("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");
  async function copy() {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // a page served over plain HTTP has no clipboard
    }
  }
  return h("div.command", code, button);
}
