"""The reference plant's empirical model, a network for the equipment room, and the fit of its balances."""

from dataclasses import replace
from pathlib import Path

from smr_edge.bundles.bundle import Input, save_bundle
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_sim.missions import random_mission, record_mission
from smr_sim.pwr.reference import reference_plant
from smr_training.anomaly.balances import Fit, fit_balances, healthy_rows, with_fit
from smr_training.anomaly.preparation import Prepared
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from smr_training.dataset import restless_missions
from smr_training.shipped.off_design import off_design
from smr_training.shipped.room import FILTER_S, INPUTS, TARGET, healthy_rooms

FITTED, CALIBRATING = range(1, 25), range(25, 75)  # seeds of plants
HOURS = 2000


def build(models_dir: Path) -> None:
    """Train the room's anomaly model on simulated healthy runs, and save it in `models_dir`."""
    options = AnomalyOptions(
        method="autoregressive", inputs=INPUTS, targets=(TARGET,), low_pass_s=FILTER_S, false_alarm_rate=0.0
    )
    bundle = train_anomaly(healthy_rooms(FITTED, HOURS), options, healthy_rooms(CALIBRATING, HOURS))
    units = {channel.name: channel.unit for channel in reference_plant().channels}
    inputs = tuple(Input(name=name, unit=units[name]) for name in bundle.input_names)
    save_bundle(
        replace(bundle, manifest=bundle.manifest.model_copy(update={"inputs": inputs})),
        models_dir / "anomaly-room",
    )


def fit_reference_balances(config: DiagnosisConfig, margin: float, plants: int = 300, hours: int = 2) -> Fit:
    """Manoeuvres on many off-design plants, and months of hourly rows for the room's walls."""
    slow = config.model_copy(update={"balances": {k: v for k, v in config.balances.items() if k == "room"}})
    room = Fit({}, {}, {})
    if slow.balances:
        room = fit_balances(healthy_rows(healthy_rooms(range(1, 41), 3000), slow, None, None), slow, margin)
    missions = [random_mission(seed, 3600 * hours) for seed in range(1, plants + 1)]
    missions += restless_missions(0, plants)
    runs = [record_mission(off_design(mission)).values.copy() for mission in missions]
    fleet = Prepared(
        list(reference_plant().channel_index), 1.0, runs, runs=[str(each.seed) for each in missions]
    )
    start = room._replace(coefficients=config.coefficients | room.coefficients)
    fit = fit_balances(fleet, with_fit(config, start), margin)
    return Fit(fit.coefficients, fit.limits | room.limits, fit.held_out_rms | room.held_out_rms)
