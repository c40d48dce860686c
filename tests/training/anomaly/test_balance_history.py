import numpy as np
import pytest

from smr_edge.config.controller import load_config
from smr_edge.diagnosis.detection.balances import Balances
from smr_sim.missions import random_mission, record_mission
from smr_training.anomaly import balance_history


@pytest.mark.parametrize("chunk_samples", [3, 100, 10_000])
def test_a_history_gives_what_the_box_finds_row_by_row(monkeypatch, chunk_samples):
    monkeypatch.setattr(balance_history, "_CHUNK_SAMPLES", chunk_samples)
    config, rng = load_config(), np.random.default_rng(0)
    rows = 60 if chunk_samples == 3 else 400
    recordings = [
        record_mission(random_mission(seed, 5 * rows, initial="power_75"), 5.0) for seed in (1, 2, 3)
    ]
    block = np.stack([recording.values[:rows] for recording in recordings], axis=2).astype(float)
    block[rng.random(block.shape) < 0.002] = np.nan
    block[:10, :, 0] = block[20:55, :, 1] = block[-15:, :, 2] = np.nan
    names = list(config.plant.channel_index)

    box, residuals, averages = Balances(names, config.diagnosis, 5.0, (3,)), [], []
    for values in block:
        box.step(5.0, values)
        residuals.append(box.residuals)
        averages.append(box.uncapped * box.limits)
    chunks = list(balance_history.BalanceHistory(names, config.diagnosis, 5.0, 3).chunks(block))

    assert np.isfinite(residuals).mean() > 0.1
    for part, expected in (("residuals", residuals), ("averages", averages)):
        found = np.concatenate([getattr(chunk, part) for chunk in chunks], axis=1)
        np.testing.assert_allclose(found, np.stack(expected, axis=1), rtol=1e-7, atol=1e-8)
