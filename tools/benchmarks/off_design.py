"""The controller in closed loop on plants far from the design, with formulas, learned estimates or both."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from smr_edge.config.controller import Config, load_config
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.stages import StageSection
from smr_edge.core.decision import Decision
from smr_edge.core.text import aligned
from smr_sim.scenario import Scenario
from smr_tools.rig.lockstep import Lockstep
from smr_training.shipped.off_design import FLOW_SCALE, MODERATOR_PCM_K

_CORNERS = list(product(MODERATOR_PCM_K, FLOW_SCALE, (0.85, 1.15)))
_REQUESTS = (
    (5, "full_power"),
    (3000, "low_power"),
    (4200, "power_75"),
    (4500, "half_power"),
    (5200, "full_power"),
)
_DURATION_S = 6600
_ALARMS_OF_DIAGNOSIS = (
    "anomaly",
    "sensor_anomaly",
    "sensor_failed",
    "accident",
    "unconfirmed",
    "symptom:",
    "estimates_differ",
    "forecast_departure",
)


def _configurations() -> dict[str, Config]:
    both = load_config(None).model_copy(update={"period_s": 1.0})
    physical = both.model_copy(update={"stages": {"forecast": both.stages["forecast"]}})
    alarming = both.stages | {"estimates": StageSection(bundle=both.stages["estimates"].bundle)}
    supervision = both.supervision.model_copy(
        update={"hazards": {}, "consequences": _rows_without_formulas(both)}
    )
    learned = both.model_copy(
        update={"diagnosis": DiagnosisConfig(), "supervision": supervision, "stages": alarming}
    )
    return {"physical": physical, "learned": learned, "both": both}


def _rows_without_formulas(config: Config) -> dict[str, object]:
    rows = config.supervision.consequences.items()
    return {name: row for name, row in rows if not name.startswith(("anomaly:", "symptom:"))}


def try_plant(seed: int) -> dict[str, Counter[str]]:
    """A start-up and four fast moves. Consecutive seeds take the corners of the three ranges in turn."""
    corner = zip(
        ("moderator_pcm_k", "flow_scale", "rod_worth_scale"), _CORNERS[seed % len(_CORNERS)], strict=True
    )
    scenario = Scenario.model_validate(
        {
            "initial": "hot_standby",
            "seed": seed,
            "parameters": {"design_spread": 1, **dict(corner)},
            "duration_s": _DURATION_S,
            "requests": [{"at_s": at_s, "target": target, "mode": "maneuver"} for at_s, target in _REQUESTS],
            "expect": [{"reaches": "low_power", "after_s": 3000, "by_s": 4200}, {"reaches": "full_power"}],
        }
    )
    return {name: _run(scenario, config) for name, config in _configurations().items()}


def _run(scenario: Scenario, config: Config) -> Counter[str]:
    seen: set[str] = set()

    def note(decision: Decision) -> bool:
        seen.update(
            f"alarm {each.name}" for each in decision.alarms if each.name.startswith(_ALARMS_OF_DIAGNOSIS)
        )
        seen.update({decision.state} & {"shutdown"})
        return False

    outcome = Lockstep(scenario, config).run(until=note)
    return Counter(seen | ({"not completed"} if outcome.problems else set()))


def summary(results: Sequence[dict[str, Counter[str]]]) -> Iterator[str]:
    totals = {name: sum((each[name] for each in results), Counter[str]()) for name in results[0]}
    rows = dict.fromkeys(
        ["shutdown", "not completed", *sorted(row for each in totals.values() for row in each)]
    )
    yield f"Runs with each outcome, of {len(results)} ({len(results) * _DURATION_S / 3600:.0f} h a column):"
    yield aligned([["", *totals], *([row, *(each[row] for each in totals.values())] for row in rows)])
