"""What `--json` prints."""

from mock_mcp.events import Json
from sim.episode.record import Episode
from sim.report.summary import shown_ks, spend_document
from sim.runs.folder import Run
from sim.runs.gate import decide
from sim.runs.outcome import Outcome
from sim.runs.stages import stage_table
from sim.runs.stats import Stats
from sim.settings import name_of


def run_document(run: Run) -> Json:
    decision = decide(run)
    return {
        "run": str(run.path),
        "agent": name_of(run.info.settings.agent),
        "models": run.models,
        "seed": run.info.settings.seed,
        "gate": {"status": decision.status.name.lower(), "reason": decision.reason},
        "stopped": run.stopped,
        **stats_document(run.stats),
        "answers": run.answers,
        "not_judged": run.not_judged,
        "spend": spend_document(run.spend),
        "stages": stage_table(run).model_dump(mode="json"),
        "episodes": list(map(episode_document, run.episodes(), run.outcomes)),
    }


def stats_document(stats: Stats) -> Json:
    return {
        "pass_hat_k": {str(k): round(value, 12) for k, value in stats.pass_hat_k.items()},
        "pass_at_k": {str(k): round(value, 12) for k, value in stats.pass_at_k.items()},
        "interval": {str(k): [round(end, 6) for end in stats.interval(k)] for k in shown_ks(stats)},
        "incomplete": stats.errors > 0,
    }


def episode_document(episode: Episode, outcome: Outcome) -> Json:
    return {
        "scenario": outcome.scenario,
        "trial": outcome.trial,
        "verdict": outcome.verdict,
        "failed": list(outcome.failed),
        "reason": outcome.reason,
        "notes": list(outcome.notes),
        "not_judged": outcome.not_judged,
        "faults": list(outcome.faults),
        "unfired_faults": list(outcome.unfired),
        "effects": [
            {"type": effect.type, "data": effect.data, "by": effect.by} for effect in episode.effects
        ],
        "effects_inferred": episode.inferred,
        "path": outcome.file,
    }
