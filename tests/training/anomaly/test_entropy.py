import numpy as np
import pytest

from smr_training.anomaly.entropy import rank_causes, transfer_entropy_bits


def test_a_delayed_copy_of_four_symbols_transfers_two_bits_one_way():
    source = np.random.default_rng(0).integers(0, 4, 20_000)
    copy = np.roll(source, 1)
    assert transfer_entropy_bits(source, copy) == pytest.approx(2, abs=0.01)
    assert transfer_entropy_bits(copy, source) == pytest.approx(0, abs=0.01)


def test_a_chain_is_ranked_from_cause_to_effect_and_a_stranger_gets_nothing():
    first, middle, last, stranger = np.random.default_rng(1).standard_normal((4, 3000))
    middle += np.roll(first, 2)
    last += np.roll(middle, 1)
    columns = {"last": last, "stranger": stranger.cumsum(), "first": first, "middle": middle}
    ranks = rank_causes(list(columns), np.column_stack(list(columns.values())))
    assert [(rank.channel, rank.drives) for rank in ranks if rank.out_bits or rank.in_bits] == [
        ("first", "middle"),
        ("middle", "last"),
        ("last", ""),
    ]
