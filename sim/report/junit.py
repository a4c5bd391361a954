"""A run as JUnit XML: a suite for each scenario, and a case for each planned trial."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sim.report.summary import agent_and_model, causes, gate_line, not_judged_line, replay_line
from sim.report.text import story_text
from sim.runs.folder import Run
from sim.runs.gate import Status, by_verdicts, run_objection
from sim.runs.outcome import Outcome
from sim.text.display import clipped, visible

MOST_STORIES = 50
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(run: Run) -> str:
    """The file has a failure or an error exactly when the gate does not hold.

    So a failed trial that the threshold allows is written as skipped, with its story. An objection
    from the stage floors, which no one trial answers for, is a case of its own.
    """
    decision, objection = by_verdicts(run), run_objection(run)
    root = Element("testsuites", name="episode-sim")
    facts = {"gate": gate_line(objection or decision), "setup": agent_and_model(run)}
    facts["answers"] = not_judged_line(run.not_judged, run.answers)
    suites = {name: _add(root, "testsuite", name=name) for name in run.info.scenarios}
    notes = dict.fromkeys((outcome.scenario, note) for outcome in run.outcomes for note in outcome.notes)
    for scenario, suite in suites.items():
        properties = _add(suite, "properties")
        for name, value in [*facts.items(), *(("note", note) for of, note in notes if of == scenario)]:
            _add(properties, "property", name=name, value=value)
    outcomes = {(outcome.scenario, outcome.trial): outcome for outcome in run.outcomes}
    stories = {group[0].file: story_text(group[0]) for group in causes(run.outcomes)[:MOST_STORIES]}
    for scenario, trial in run.plan():
        outcome = outcomes.get((scenario, trial))
        case = _add(suites[scenario], "testcase", classname=scenario, name=f"{scenario} trial {trial}")
        case.set("time", f"{outcome.seconds if outcome else 0:.3f}")
        if outcome is None:
            _add(case, "error", type="not_run", message="the run ended before this trial")
        elif outcome.verdict != "pass":
            _add_problem(case, outcome, stories.get(outcome.file), allowed=decision.status != Status.FAILED)
    if objection:
        suite = _add(root, "testsuite", name="stage floors")
        case = _add(suite, "testcase", classname="stage floors", name="stage floors", time="0")
        _add(case, "failure" if objection.status == Status.FAILED else "error", message=objection.reason)
    for element in (root, *root):
        _count(element)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_problem(case: Element, outcome: Outcome, story: str | None, *, allowed: bool) -> None:
    message = clipped(outcome.reason, 600)
    if outcome.verdict == "error":
        problem = _add(case, "error", type="incomplete", message=message)
    elif allowed:
        problem = _add(case, "skipped", message=f"failed, within the threshold: {message}")
    else:
        problem = _add(case, "failure", type=", ".join(outcome.failed), message=message)
    problem.text = visible(story or f"{message}\n{replay_line(outcome.file, outcome)}")


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    # XML cannot hold most control characters, even escaped.
    return SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})


def _count(element: Element) -> None:
    cases = list(element.iter("testcase"))
    element.set("tests", str(len(cases)))
    for attribute, tag in _COUNTS.items():
        element.set(attribute, str(sum(case.find(tag) is not None for case in cases)))
    element.set("time", f"{sum(float(case.attrib['time']) for case in cases):.3f}")
