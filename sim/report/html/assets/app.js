// The frame around every view: the address, the keys and the theme.

const home = h("div", overview());
const away = h("div");
const sections = new Map([...home.querySelectorAll("[data-section]")].map((element) => [element.dataset.section, element]));
const key = (name, meaning) => h("span", h("kbd", name), ` ${meaning}`);

// The overview stays in the page while an episode is open, so that coming back finds it as it was left.
let left = null;
let opened = "";

document.body.append(
  h("header.bar", h("div.column",
    h("a.brand", { href: "#/" }, "Episode Sim"), h("span.subject", `${KIND}: `, h("bdi", data.name)),
    h("nav", { "aria-label": "Sections" }, [...sections].map(([id, element]) => h("a", { href: route(id) }, element.getAttribute("aria-label")))),
    h("button.theme", { type: "button", onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }))),
  h("main.column", home, away),
  h("footer.column.keys", key("/", "search"), key("j", "next"), key("k", "previous"), key("Esc", "overview"), key("← ↑ ↓ →", "move in a grid")),
);

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  stored((storage) => storage.setItem("sim-theme", style.colorScheme));
}

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // a sandboxed viewer has no storage
  }
}

function pager({ kind, id, ids = [] }) {
  const at = ids.indexOf(id);
  const link = (other, rel, text) => (other ? h("a", { href: route(kind, other), rel }, text) : h("span.hint", text));
  return h("nav.pager", { "aria-label": "Episodes" }, h("a", { href: left?.hash || "#/", rel: "up" }, "← Overview"),
    ids.length > 1 && [link(ids[at - 1], "prev", "Previous"), h("span.hint", `${number(at + 1)} of ${number(ids.length)}`), link(ids[at + 1], "next", "Next")]);
}

function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    return [path.split("/").map(decodeURIComponent), new URLSearchParams(query)];
  } catch {
    return [["episode", path], new URLSearchParams()];
  }
}

function showDetail(kind, id, at, event) {
  if (!home.hidden && event) left = { hash: new URL(event.oldURL).hash, top: scrollY, focus: document.activeElement };
  home.hidden = true;
  if (opened !== route(kind, id)) {
    opened = route(kind, id);
    const page = detail(kind, id) ?? { title: "Not found", body: h("h1.story", { tabindex: -1 }, "This report has no ", h("code", id), ".") };
    away.replaceChildren(h("div", pager(page), page.body));
    document.title = `${page.title} · Episode Sim`;
    scrollTo(0, 0);
    if (event) away.querySelector("h1").focus({ preventScroll: true });
  }
  const target = at && away.querySelector(`[data-at="${Number(at)}"]`)?.closest(".step");
  target?.focus?.();
}

function showOverview(id, query, event) {
  const back = home.hidden && left?.hash.replace(/^#\/?/, "") === location.hash.replace(/^#\/?/, "");
  [home.hidden, opened] = [false, ""];
  away.replaceChildren();
  document.title = `${data.word} · ${data.name} · Episode Sim`;
  filters.get(id)?.(query);
  if (back) {
    scrollTo(0, left.top);
    left.focus.focus({ preventScroll: true });
  } else if (sections.has(id)) {
    sections.get(id).scrollIntoView();
    sections.get(id).querySelector("h2").focus({ preventScroll: true });
  } else if (event) {
    scrollTo(0, 0);
  }
}

function show(event) {
  const [[first, id, at], query] = address();
  if (id === undefined) showOverview(first, query, event);
  else showDetail(first, id, at, event);
}

function search() {
  if (home.hidden) {
    history.pushState(null, "", left?.hash || "#/");
    show();
  }
  home.querySelector("input")?.focus();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  // With a Korean keyboard layout, j and k arrive as ㅓ and ㅏ.
  const rel = { j: "next", ㅓ: "next", k: "prev", ㅏ: "prev", Escape: "up" }[event.key];
  if (rel) (home.hidden ? away.querySelector(`a[rel=${rel}]`) : rel === "next" && home.querySelector(narrowed ? ".filters ~ div :is(.cell, .entries a)" : ".lead footer a, .cell"))?.click?.();
  if (event.key === "/") {
    event.preventDefault();
    search();
  }
});
document.documentElement.style.colorScheme = stored((storage) => storage.getItem("sim-theme")) ?? "";
history.scrollRestoration = "manual";
// A link to the present address causes no hashchange.
addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.target.closest("a")?.hash !== location.hash) return;
  event.preventDefault();
  show();
});
addEventListener("hashchange", show);
show();
