from hypothesis import given
from hypothesis import strategies as st

from smr_training.anomaly.advice import EXAMPLES, QUESTIONS, recommendation, walk


def advice(answers):
    return recommendation(walk(answers.__getitem__))


def test_both_routes_of_the_paper_come_out_as_described():
    assert advice(EXAMPLES["empirical"]) == ("empirical", ["shortlist", "pattern"])
    assert advice(EXAMPLES["hybrid"]) == ("hybrid", ["shortlist", "simulate", "tune", "pattern"])


def test_a_method_that_did_not_suffice_is_not_recommended():
    answers = EXAMPLES["empirical"] | {"small_dataset": True, "statistics_suffice": False}
    assert "statistical" not in advice(answers)[1]


def test_without_data_or_physics_only_sensors_help():
    assert advice(dict.fromkeys(QUESTIONS, False)) == ("more sensors", ["install_sensors"])


@given(st.fixed_dictionaries(dict.fromkeys(QUESTIONS, st.booleans())))
def test_any_answers_end_in_a_method_and_no_question_comes_twice(answers):
    steps = walk(answers.__getitem__)
    assert len({step.name for step in steps}) == len(steps) and recommendation(steps)[1]
