"""The forecast beside DMDc, both fitted to the same load following, on plants that neither has seen."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.dmdc import Dmdc, fit_dmdc
from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.core.frame import Floats
from smr_edge.core.text import aligned
from smr_edge.forecast.model import ForecastModel, Indices
from smr_edge.forecast.tables import Stretch, history_of, stretches_of
from smr_edge.tables.table import Table
from smr_sim.pwr.reference import reference_plant
from smr_training.shipped.forecast import (
    LOAD_FOLLOWING_SEEDS,
    PERIOD_S,
    TRAINED_VARIETIES,
    Variety,
    load_following_mission,
    table_of,
)

HORIZONS_S = (60, 600)
FIRST_TUNING_SEED, FIRST_TEST_SEED = 320_001, 330_001
TUNING_PLANTS = 20
# What an operator watches in a change of power.
MAIN_CHANNELS = (
    "neutron_power_pct",
    "electric_power_mw",
    "hot_leg_temp_c",
    "cold_leg_temp_c",
    "average_temp_c",
    "primary_pressure_mpa",
    "pressurizer_level_pct",
    "steam_temp_c",
)
_STRIDES, _RANKS = (1, 4, 12), (None, 30, 20)  # DMDc gets the best of these

Predictor = Callable[[Stretch, Indices, int], Floats]


class ForecastComparison(NamedTuple):
    """RMS errors against the later readings, and the bands' cover, each with one value for each channel."""

    learned: Floats
    dmdc: Floats
    unchanged: Floats  # the error of saying that nothing changes
    cover: Floats


def stretches_in(table: Table) -> list[Stretch]:
    plant = reference_plant()
    return list(stretches_of(table, list(plant.channel_index), list(plant.setpoint_index), PERIOD_S))


def load_following(seeds: range, varieties: Sequence[Variety] = TRAINED_VARIETIES) -> list[Stretch]:
    return stretches_in(table_of([load_following_mission(seed) for seed in seeds], varieties))


def _origins(stretch: Stretch, rows_ahead: int) -> Indices:
    """Every sixth row after which a set point moves within the horizon."""
    moves = np.cumsum(np.diff(stretch.setpoints, axis=0, prepend=stretch.setpoints[:1]).any(axis=1))
    return np.flatnonzero(moves[rows_ahead:] > moves[:-rows_ahead])[::6]


def _errors(predict: Predictor, stretches: Sequence[Stretch], horizon_s: float) -> Floats:
    rows_ahead, errors = round(horizon_s / PERIOD_S), []
    for stretch in stretches:
        if len(origins := _origins(stretch, rows_ahead)):
            errors.append(stretch.readings[origins + rows_ahead] - predict(stretch, origins, rows_ahead))
    return np.concatenate(errors)


def _rms(errors: Floats) -> Floats:
    return np.sqrt(np.mean(errors**2, axis=0))


def main_columns() -> list[int]:
    return [reference_plant().channel_index[name] for name in MAIN_CHANNELS]


def best_dmdc(training: Sequence[Stretch], tuning: Sequence[Stretch], horizon_s: float) -> Dmdc:
    """The step and the rank with the least error in the main channels, at this horizon."""
    fits = (fit_dmdc(training, stride, rank) for stride, rank in product(_STRIDES, _RANKS))
    return min(
        fits, key=lambda fit: np.log(_rms(_errors(fit.forecast, tuning, horizon_s))[main_columns()]).mean()
    )


@cache
def fitted_dmdc() -> dict[int, Dmdc]:
    """For each horizon, on the shipped forecast's load following. The start-ups there would only harm it."""
    training = load_following(LOAD_FOLLOWING_SEEDS)
    tuning = load_following(range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + TUNING_PLANTS))
    return {horizon_s: best_dmdc(training, tuning, horizon_s) for horizon_s in HORIZONS_S}


def compare(
    model: ForecastModel, dmdc: Dmdc, stretches: Sequence[Stretch], horizon_s: float
) -> ForecastComparison:
    """The errors at one horizon of the learned model, of DMDc, and of assuming no change."""
    widths = []

    def learned(stretch: Stretch, origins: Indices, _: int) -> Floats:
        history = history_of(model, stretch.readings, stretch.setpoints)
        forecast = history.forecast(model, origins, [model.layout.place_of(horizon_s)])
        widths.append(forecast.half_width[:, 0])
        return forecast.values[:, 0]

    errors = _errors(learned, stretches, horizon_s)
    return ForecastComparison(
        learned=_rms(errors),
        dmdc=_rms(_errors(dmdc.forecast, stretches, horizon_s)),
        unchanged=_rms(_errors(lambda stretch, origins, _: stretch.readings[origins], stretches, horizon_s)),
        cover=np.mean(np.abs(errors) <= np.concatenate(widths), axis=0),
    )


def comparison_table(dmdc: dict[int, Dmdc], variety: Variety, plants: int) -> str:
    """Each error is given without the later reading's own noise, which no forecast can know."""
    model = ForecastModel.of(load_bundle(shipped("models", "forecast")))
    stretches = load_following(range(FIRST_TEST_SEED, FIRST_TEST_SEED + plants), [variety])
    channels, main = reference_plant().channels, main_columns()
    noise = np.array([channels[column].noise for column in main])
    analogue = [column for column, channel in enumerate(channels) if not channel.discrete]
    rows: list[tuple[object, ...]] = [
        ("", "ahead, s", "error", "DMDc's", "ratio", "ratio with noise", "cover")
    ]
    for horizon_s in HORIZONS_S:
        result = compare(model, dmdc[horizon_s], stretches, horizon_s)
        learned, linear = (np.sqrt(errors[main] ** 2 - noise**2) for errors in (result.learned, result.dmdc))
        ratios = learned / linear, result.learned[main] / result.dmdc[main]
        covers = [f"{cover:.1%}" for cover in result.cover[main]]
        rows += [
            (name, horizon_s, *figures)
            for name, *figures in zip(MAIN_CHANNELS, learned, linear, *ratios, covers, strict=True)
        ]
        means = [float(np.exp(np.log(each).mean())) for each in ratios]
        rows.append(("geometric mean", horizon_s, "", "", *means, f"{result.cover[main].mean():.1%}"))
        least, most = result.cover[analogue].min(), result.cover[analogue].max()
        rows.append(("all channels", horizon_s, "", "", "", "", f"{least:.1%} to {most:.1%}"))
    return aligned(rows)
