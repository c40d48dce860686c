"""From a table to a forecast bundle, with its scores on rows that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.model import ForecastModel
from smr_edge.forecast.tables import history_of, stretches_of
from smr_edge.tables.table import Table
from smr_training.classifier.runs import HEALTH_COLUMN
from smr_training.forecast.fitting import fit_model
from smr_training.forecast.preparation import (
    FEWEST_HORIZONS,
    ForecastOptions,
    Part,
    Split,
    choose_columns,
    choose_layout,
    choose_timing,
    healthy_rows,
    split_stretches,
)


class Trained(NamedTuple):
    """A trained forecast model, with the split of the data and the notes for its report."""

    bundle: Bundle
    split: Split
    notes: list[str]


def held_out_scores(model: ForecastModel, parts: Sequence[Part]) -> dict[str, JsonValue]:
    """By horizon and channel: the RMS error, that of "nothing changes", and the band's cover."""
    layout, gathered = model.layout, []
    places = [layout.place_of(horizon_s) for horizon_s in layout.horizons_s]
    for stretch, start, stop in parts:
        readings, origins = stretch.readings[:stop], np.arange(start, stop)
        forecast = history_of(model, readings, stretch.setpoints[:stop]).forecast(model, origins, places)
        later = np.pad(readings, [(0, layout.steps[-1]), (0, 0)], constant_values=np.nan)
        outcome = later[origins[:, None] + np.array(layout.steps)[places]]
        change = outcome - readings[origins, None]
        gathered.append((outcome - forecast.values, change, forecast.half_width, forecast.outside))
    errors, changes, half_width, outside = (np.concatenate(arrays) for arrays in zip(*gathered, strict=True))
    known = np.isfinite(changes) & ~outside[..., None]

    def mean(values: Floats | Flags) -> Floats:
        return np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)

    figures = {
        "rms_error": np.sqrt(mean(errors**2)),
        "rms_change": np.sqrt(mean(changes**2)),
        "half_width": mean(half_width),
        "cover": mean(np.abs(errors) <= half_width),
    }
    by_horizon: dict[str, JsonValue] = {
        f"{horizon_s:.10g}": {
            name: {key: float(f"{values[horizon, channel]:.4g}") for key, values in figures.items()}
            for channel, name in enumerate(layout.channels)
            if known[:, horizon, channel].any()
        }
        for horizon, horizon_s in enumerate(layout.horizons_s)
    }
    return {"horizons": by_horizon, "outside": round(float(outside.any(axis=1).mean()), 4)}


def train_forecast(table: Table, options: ForecastOptions) -> Trained:
    """Learn how the channels answer the set points."""
    usable = healthy_rows(table)
    channels, setpoints = choose_columns(table, options, usable)
    period_s, horizons_s = choose_timing(table, options)
    longest_steps = round(horizons_s[-1] / period_s)
    stretches = stretches_of(table, channels, setpoints, period_s, usable)
    long_enough = [stretch for stretch in stretches if len(stretch.readings) > 1.1 * longest_steps]
    random = np.random.default_rng(options.seed)
    split = split_stretches(long_enough, longest_steps, random)
    learned_s = period_s * sum(len(stretch.readings) for stretch in long_enough)
    if learned_s < FEWEST_HORIZONS * horizons_s[-1] or not split.held_out:
        raise InputError(
            f"{table.source}: too short for a horizon of {horizons_s[-1]:g} s: it has {learned_s:g} s in "
            f"runs longer than that, and needs {FEWEST_HORIZONS} such horizons, in four runs or in one"
        )
    model = fit_model(choose_layout(channels, setpoints, period_s, horizons_s, split), split, random)

    manifest = Manifest(
        kind="forecast",
        inputs=[Input(name=name, unit=table.units.get(name)) for name in (*channels, *setpoints)],
        sample_period_s=period_s,
        data_digest=digest_of(*(array for each in long_enough for array in (each.readings, each.setpoints))),
        seed=options.seed,
        settings=model.layout.model_dump(mode="json"),
    )
    stored = ForecastModel.of(Bundle(manifest, model.arrays()))  # scored in the precision that is saved
    scores = held_out_scores(stored, split.held_out) | {"hours": round(learned_s / 3600, 2)}
    notes = table.notes([*channels, *setpoints, HEALTH_COLUMN])
    if not usable.all():
        notes.append(f"{int((~usable).sum()):,} rows from a fault's onset on were left out.")
    return Trained(Bundle(manifest.model_copy(update={"scores": scores}), model.arrays()), split, notes)
