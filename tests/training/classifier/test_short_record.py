"""The default recipe on three minutes of the heat-pipe example, which is what docs/retrain.md records."""

import runpy
from pathlib import Path

import numpy as np

from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.tables.table import Table
from smr_training.classifier.evaluation import try_out
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import ColumnRoles, from_table, split_runs
from smr_training.classifier.training import train

REACTOR = Path(__file__).parents[3] / "examples/heat_pipe/reactor.py"
NOISE = {"breaker": 0, "power": 1, "drum_angle": 0.1, "core_temp": 0.5, "evaporator_temp": 0.5}
NOISE |= {"condenser_temp": 0.5, "outlet_temp": 0.8, "air_flow": 0.004, "electric_power": 0.3}
NO_FAULTS = dict.fromkeys(("fouling", "loss_of_air", "stuck:drums", "stuck:blower", "reset"), 0)


def recorded(drill):
    """Each entry is a power in kW, a dry-out and a number of rows. The first row of each has no label."""
    reactor, random = runpy.run_path(str(REACTOR))["Reactor"](), np.random.default_rng(0)
    power_kw, rows, labels = 80, [], []
    for _ in range(1500):  # from full load, where the model starts, to idle
        reactor.step(10, NO_FAULTS | {"power_demand": 80, "air_demand": 0.25, "dryout": 0, "generator_on": 0})
    for goal_kw, dryout, count in drill:
        for row in range(count):
            power_kw += np.clip(goal_kw - power_kw, -40, 40)
            inputs = {"power_demand": power_kw, "air_demand": max(power_kw / 400, 0.25), "dryout": dryout}
            for _ in range(50):
                true = reactor.step(10, NO_FAULTS | inputs | {"generator_on": goal_kw > 80})
            rows.append([random.normal(true[name], noise) for name, noise in NOISE.items()])
            labels.append("" if not row else "dryout" if dryout else "generating" if goal_kw > 80 else "idle")
    columns = {
        "time_s": np.arange(len(rows)),
        "label": labels,
        **dict(zip(NOISE, np.array(rows).T, strict=True)),
    }
    return from_table(Table("drill", columns), ColumnRoles(), ["idle", "generating"])


def test_a_new_manoeuvre_is_no_fault_and_a_fault_of_another_size_is_not_unknown():
    tour = [(80, 0, 12), (400, 0, 30), (200, 0, 15), (400, 0, 12), (200, 0, 6), (80, 0, 15), (400, 0, 12)]
    drill = [(400, 0.6, 8), (200, 0.6, 12), (200, 0, 10), (400, 0, 10), (400, 0.6, 6)]
    data = recorded(tour + drill)
    model = ConditionClassifier.of(train(data, split_runs(data, 0), Recipe(epochs=30)))

    trial = try_out(model, recorded([(400, 0, 60), (80, 0, 40), (300, 0, 60), (300, 0.65, 40)]))
    assert not trial.called_fault[trial.data.is_healthy].any()
    assert (trial.right & ~trial.answers.unknown)[-35:].all()
