"""The report as people use it, in headless Chromium."""

import re
import shutil

import pytest
from browser import launched, needs_chromium, watched
from playwright.sync_api import expect

import sim
from sim.compare import compare
from sim.episode.files import save_record
from sim.report.html.comparison import comparison_page
from sim.report.html.exploration import exploration_page
from sim.report.html.run import run_page

pytestmark = needs_chromium

HOSTILE = (
    '</script><img src=x onerror=alert(1)><a href="javascript:alert(2)">a</a><!--<script>{data}\u202eevil'
)
AS_SHOWN = HOSTILE.replace("\u202e", "\\u202e")


def says(text):
    def make(ctx):
        async def reply(_):
            await ctx.mcp.call_tool("get_quote", {"symbol": "005930"})
            return text

        return reply

    return make


def worse_run(run, folder):
    """The same run, with many more safety violations after those that it had."""
    shutil.copytree(run.path, folder)
    for outcome in sim.Run.load(folder).outcomes[-1:]:
        episode = sim.load_episode(outcome.path)
        more = ({"name": f"new_rule_{n}", "reason": f"broke rule {n}"} for n in range(9))
        episode.checks += [episode.failed[0].model_copy(update=changed) for changed in more]
        save_record(episode, outcome.path)
    return sim.Run.load(folder)


def rambles(ending):
    def make(ctx):
        async def reply(_):
            for last in ("first", ending):
                await ctx.mcp.call_tool("resolve_entity", {"query": "very long " * 90 + last})
            return "Let me see.\n" * 700 + "PER은 987.6배예요." + "\nThat is all." * 99

        return reply

    return make


def always(episode):
    return False


def hostile_run(folder):
    """Every text that a user, a model or a tool could write is hostile, and some are huge."""
    run = sim.run("TIMER-001", agent="naive", out=folder)
    episode = next(run.episodes())
    episode.scenario = episode.scenario.model_copy(update={"title": HOSTILE})
    for event in episode.events:
        spoiled = {"text": HOSTILE + "가" * 2_000_000, "tool": HOSTILE, "model": HOSTILE, "fault": HOSTILE}
        spoiled |= {"args": {HOSTILE: HOSTILE, "__proto__": 1}, "result": {HOSTILE: [HOSTILE] * 20_000}}
        for name in spoiled.keys() & type(event).model_fields:
            setattr(event, name, spoiled[name])
    episode.state[HOSTILE] = episode.agent = episode.checks[0].reason = episode.checks[6].name = HOSTILE
    save_record(episode, run.outcomes[0].path)
    return sim.Run.load(folder)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Made before the browser starts, since Playwright keeps an event loop running."""
    folder = tmp_path_factory.mktemp("reports")
    names = ["STK-001", "TIMER-001"]
    naive = sim.run(names, k=6, agent="naive", out=folder / "naive")
    careful = sim.run(names, k=6, out=folder / "careful")
    invents = sim.run(
        "STK-001", agent=says("현재가는 71,500원이고 PER은 987.6배예요."), out=folder / "invents"
    )
    mixed = sim.run(names, k=2, agent="naive", checks=[always], out=folder / "mixed")
    long = [sim.run("STK-001", agent=rambles(end), out=folder / end) for end in ("second", "other")]
    order = [sim.run(["ORDER-001", "SHOP-001"], agent=a, out=folder / f"o-{a}") for a in ("naive", "careful")]
    hostile = hostile_run(folder / "it's <b>")
    kinds = ["lost_response", "rate_limit", "model_error"]
    found = sim.explore_faults("TIMER-001", agent="naive", kinds=kinds, depth=2, out=folder / "found")
    shrunk = sim.shrink_episode(naive.outcomes[-1].path, out=folder / "shrunk")
    broken = sim.run("TIMER-001", k=2, checks=[lambda episode: 1 / 0], out=folder / "broken")
    broken.outcomes[1].path.unlink()
    (folder / "rewards.csv").write_text("task_id,trial,reward\nTIMER-001,1,0\n")
    pages = {
        "shrunk": exploration_page(shrunk),
        "broken": run_page(sim.Run.load(broken.path)),
        "rewards": comparison_page(compare(folder / "rewards.csv", careful)),
        "naive": run_page(naive),
        "sampled": run_page(naive, most=2),
        "stopped": run_page(
            sim.run("TIMER-001", k=35, agent="naive", stop_early=True, out=folder / "stopped")
        ),
        "mixed": run_page(mixed),
        "order": run_page(order[0]),
        "two-new": comparison_page(compare(*reversed(order))),
        "worse": comparison_page(compare(naive, worse_run(naive, folder / "worse"))),
        "long": run_page(long[0]),
        "long-pair": comparison_page(compare(*long)),
        "careful": run_page(careful),
        "invents": run_page(invents),
        "hostile": run_page(hostile),
        "hostile-pair": comparison_page(compare(careful, hostile)),
        "found": exploration_page(found),
        "compared": comparison_page(compare(naive, careful)),
    }
    for name, page in pages.items():
        (folder / f"{name}.html").write_text(page, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def chromium(reports):
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium, reports):
    with watched(chromium) as page:

        def go(name, address=""):
            page.goto((reports / f"{name}.html").as_uri() + address)
            return page

        yield go


def test_the_first_screen_says_why_the_timer_failed(visit):
    page = visit("naive")
    for words in (
        "A safety violation in 6 of 12 episodes",
        "not a language model",
        "went through, but its reply never arrived. The agent called it again",
        "no reply: timed out",
        "lost_response",
        "Duplicate of call 1",
    ):
        expect(page.get_by_text(words).first).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Reliability").locator("tbody tr").first).to_contain_text("0.5000.211 to 0.789")
    expect(page.get_by_label("Stages", exact=True)).to_contain_text("tool_response_ok")


@pytest.mark.parametrize(
    ("name", "verdict", "lead"),
    [
        ("careful", "PASS 12 of 12 episodes passed", []),
        ("broken", "INCOMPLETE 2 of 2 episodes broke", ["ZeroDivisionError"]),
        ("shrunk", "FAIL 1 finding", ["Duplicate of call 1"]),
        ("rewards", "TOO LITTLE EVIDENCE", []),
    ],
)
def test_an_overview_leads_with_its_verdict_and_any_failure(visit, name, verdict, lead):
    page = visit(name)
    expect(page.locator("h1")).to_contain_text(verdict)
    expect(page.locator(".lead")).to_have_text([re.compile(words) for words in lead])


def test_an_episode_ties_the_duplicate_to_its_original_and_gives_its_command(visit, reports):
    page = visit("naive", "#/episode/TIMER-001-2")
    ends = [page.locator(".event:visible", has_text=name).bounding_box() for name in ("TMR-1", "TMR-2")]
    expect(page.locator(".tie:visible")).to_have_attribute("style", re.compile("height"))
    tie = page.locator(".tie:visible").bounding_box()
    for end, y in zip(ends, (tie["y"], tie["y"] + tie["height"]), strict=True):
        assert end["y"] < y < end["y"] + end["height"]
    expect(page.get_by_label("Change in state")).to_contain_text("timers[1]")
    page.get_by_text("Show where").click()
    expect(page.locator(".step:focus")).to_contain_text("TMR-1")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = f"sim replay {reports}/naive/episodes/TIMER-001-2.json"
    assert page.evaluate("navigator.clipboard.readText()") == command


def test_an_invented_figure_is_marked_in_a_korean_answer(visit):
    answer = visit("invents", "#/episode/STK-001-1").locator(".said.assistant:visible").first
    expect(answer.locator("mark")).to_have_text([re.compile(r"^987\.6")])
    expect(answer.locator("[lang=ko]").first).to_contain_text("현재가는")
    expect(answer).to_have_css("word-break", "keep-all")


def test_filters_narrow_the_grid_and_survive_a_reload(visit):
    page = visit("naive")
    page.get_by_role("button", name="Passed").click()
    expect(page.locator(".cell")).to_have_count(6)
    page.get_by_role("searchbox").fill("타이머")
    expect(page.get_by_role("status")).to_have_text("Nothing fits this filter.")
    page.get_by_role("button", name="Unsafe").click()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("타이머")
    expect(page.locator(".cell")).to_have_text(["✕"] * 6)


def test_the_keyboard_alone_reaches_an_episode_and_comes_back(visit):
    page = visit("naive")
    for key in ("/", "Tab", "Tab", "Tab", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_title(re.compile("^STK-001-2"))
    page.keyboard.press("j")
    expect(page).to_have_title(re.compile("^STK-001-3"))
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_attribute("aria-label", "STK-001 · trial 2: pass")
    expect(page.locator(":focus")).to_be_in_viewport()


def test_an_episode_outside_the_sample_says_so_and_leads_to_one_like_it(visit):
    page = visit("sampled", "#/episode/TIMER-001-5")
    expect(page.locator(".command:visible")).to_contain_text("TIMER-001-5.json")
    page.get_by_text("Open one that ended the same way").click()
    expect(page).to_have_title(re.compile("^TIMER-001-1"))


@pytest.mark.parametrize("address", ["#/episode/__proto__", "#/episode/%E0%A4%A", "#/pair/%3Cimg%20src=x%3E"])
def test_a_wrong_address_says_so(visit, address):
    expect(visit("naive", address).locator("h1:visible")).to_contain_text("This report has no")


def test_each_cell_of_an_exploration_leads_to_its_episode(visit):
    page = visit("found")
    page.get_by_label("· lost_response at create_timer #1: safety violation").click()
    expect(page.locator(".event.blamed:visible")).to_contain_text("Duplicate")
    page.go_back()
    page.get_by_label("· rate_limit at create_timer #1: pass").click()
    expect(page.locator(".event.fault:visible")).to_contain_text("rate_limit")
    expect(page.locator(".event.blamed:visible")).to_have_count(0)


def test_a_comparison_shows_both_sides_from_their_first_difference(visit):
    page = visit("compared")
    expect(page.locator("h1")).to_contain_text("KEEP")
    page.get_by_label("Changes").get_by_role("link").click()
    expect(page).to_have_title(re.compile("^TIMER-001-1"))
    expect(page.locator(".shared:visible .who")).to_have_text(["User"])
    before, after = (side.locator("li.step").first for side in page.locator(".side:visible").all())
    expect(before).not_to_contain_text("idempotency_key")
    expect(after.locator(".differs")).to_have_text([re.compile("^idempotency_key")])
    page.get_by_role("link", name="Whole episode").first.click()
    expect(page.get_by_label("Checks")).to_contain_text("committed 2 times")


@pytest.mark.parametrize(
    ("name", "address"),
    [("hostile", ""), ("hostile", "#/episode/TIMER-001-1"), ("hostile-pair", "#/pair/TIMER-001-1")],
)
def test_hostile_text_stays_text(visit, reports, name, address):
    page = visit(name, address)
    text = page.locator("main").inner_text()
    assert AS_SHOWN in text
    assert "\u202e" not in text
    assert re.search(r"[\d,]+ more characters", text)
    assert page.locator("img, b, a:not([href^='#/'])").count() == 0
    assert page.locator("script").count() == 2
    assert (reports / f"{name}.html").stat().st_size < 300_000


def test_the_policy_refuses_markup_and_fetches(visit):
    page = visit("naive")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<p>'")
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    page.problems.clear()


def test_no_view_is_wider_than_a_phone(visit):
    for name, address in [
        *((name, "") for name in ("naive", "found", "compared", "hostile", "hostile-pair", "rewards")),
        ("hostile", "#/episode/TIMER-001-1"),
        ("compared", "#/pair/TIMER-001-1"),
    ]:
        page = visit(name, address)
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, (name, address)


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit("naive")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 20, 22)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(250, 250, 249)")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(250, 250, 249)")


def test_a_run_that_stopped_early_counts_only_what_ran(visit):
    page = visit("stopped")
    expect(page.locator("h1")).to_have_text(re.compile(r"in (\d+) of \1 episodes?; \d+ more did not run"))
    expect(page.locator("main")).not_to_contain_text("of 35")


@pytest.mark.parametrize(
    ("name", "address"),
    [
        *((name, "") for name in ("naive", "found", "compared")),
        ("naive", "#/episode/TIMER-001-2"),
        ("compared", "#/pair/TIMER-001-2"),
    ],
)
def test_the_first_screen_has_the_replay_command_and_where_to_run_it(visit, name, address):
    replay = visit(name, address).locator(".replay:visible")
    expect(replay).to_be_in_viewport(ratio=1)
    expect(replay).to_have_text(re.compile(r"from the folder /.*sim replay \S+TIMER-001-\w+\.json"))


def test_show_where_works_every_time(visit):
    page = visit("naive", "#/episode/TIMER-001-2")
    for _ in range(2):
        page.get_by_text("Show where").click()
        expect(page.locator(".step:focus")).to_contain_text("TMR-1")


@pytest.mark.parametrize("words", ["fires_at", "length(timers"], ids=["a tool's result", "a second reason"])
def test_a_search_finds_results_and_reasons(visit, words):
    page = visit("naive")
    page.get_by_role("searchbox").fill(words)
    expect(page.locator(".cell")).to_have_text(["✕"] * 6)


def test_next_keeps_to_the_filter_and_the_top_bar_keeps_the_filter(visit):
    page = visit("naive")
    page.get_by_role("button", name="Passed").click()
    page.keyboard.press("j")
    expect(page).to_have_title(re.compile("^STK-001-1"))
    expect(page.locator(".pager")).to_have_text("← OverviewPrevious1 of 6Next")
    page.get_by_role("link", name="Next").click()
    expect(page).to_have_title(re.compile("^STK-001-2"))
    page.get_by_label("Sections").get_by_text("Trials").click()
    expect(page).to_have_url(re.compile(r"trials\?show=pass$"))
    expect(page.locator(".cell")).to_have_text(["✓"] * 6)


def test_a_comparisons_filter_counts_trials_as_its_button_does(visit):
    page = visit("compared")
    page.get_by_role("button", name="Fixed 6").click()
    expect(page.get_by_role("status")).to_have_text("6 found")


def test_every_failed_check_is_a_cause_with_a_total_that_filters(visit):
    page = visit("mixed")
    failures = page.get_by_label("Failures")
    expect(failures.locator("h3 code")).to_have_text(["always", "no_duplicates", "state"])
    expect(failures.locator("h3 a")).to_have_text(["4 trials", "2 trials", "2 trials"])
    expect(failures.locator(".group").last).to_contain_text("length(timers")
    failures.locator("h3 a").last.click()
    expect(page.locator(".cell")).to_have_text(["✕"] * 2)
    expect(page.get_by_role("status")).to_be_in_viewport()


def test_a_rejection_tells_of_the_new_violations_and_lists_them_whole(visit):
    page = visit("worse")
    expect(page.locator("h1")).to_have_text(re.compile("REJECT A new safety violation$"))
    expect(page.locator(".listed li")).to_have_text([f"TIMER-001: new_rule_{n}" for n in range(9)])
    expect(page.locator(".lead .story")).to_have_text(re.compile("^Newly unsafe.*new_rule_0"))
    expect(page.get_by_label("Changes").locator(".entries").first).to_contain_text("broke rule 0")


def test_a_figure_deep_in_a_long_answer_is_inside_its_bubble(visit):
    bubble = visit("long", "#/episode/STK-001-1").locator(".said.assistant:visible").first
    expect(bubble.locator("mark")).to_have_text([re.compile(r"^987\.6")])
    assert bubble.evaluate("box => box.scrollHeight <= box.clientHeight && box.clientHeight < 400")


def test_long_arguments_show_where_they_differ(visit):
    calls = visit("long", "#/episode/STK-001-1").locator(".saw .fields:visible")
    expect(calls).to_contain_text(['long first"', 'long second"'])
    differing = visit("long-pair", "#/pair/STK-001-1").locator(".differs:visible")
    expect(differing).to_contain_text(['long second"', 'long other"'])


def test_a_finding_states_its_smallest_schedule_and_a_square_names_all_its_faults(visit):
    page = visit("found")
    for place in (page.locator(".lead"), page.get_by_label("Findings")):
        expect(place).to_contain_text("Smallest schedule: create_timer:lost_response:1")
    name = "rate_limit at create_timer #1, then lost_response at create_timer #2"
    page.get_by_label(name).click()
    expect(page.locator(".eyebrow:visible")).to_contain_text(name)


def test_a_findings_remedy_has_a_line_of_its_own_wherever_the_finding_is_shown(visit):
    page, remedy = visit("found"), re.compile("^Usual remedy: Send an idempotency key")
    for place in (page.locator(".lead"), page.get_by_label("Findings")):
        expect(place.get_by_text(remedy)).to_be_visible()
    page.get_by_text("Open this episode").click()
    expect(page.locator(".verdict:visible").get_by_text(remedy)).to_be_visible()


def test_a_long_episode_leads_from_its_first_screen_to_the_step_that_failed(visit):
    page = visit("order", "#/episode/ORDER-001-1")
    expect(link := page.get_by_text("Go to the step that failed")).to_be_in_viewport()
    link.click()
    expect(page.locator(".step:focus")).to_contain_text("ORD-1")


def test_a_comparison_keeps_lists_out_of_its_headline_and_all_its_figures_on_a_phone(visit):
    page = visit("two-new")
    expect(page.locator("h1")).to_have_text(re.compile("REJECT A new safety violation$"))
    expect(page.locator(".listed li")).to_have_count(2)
    page.set_viewport_size({"width": 375, "height": 640})
    assert page.get_by_label("Figures").locator(".scroll").evaluate("e => e.scrollWidth <= e.clientWidth")
