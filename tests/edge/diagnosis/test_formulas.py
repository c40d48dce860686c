import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.loading import load_yaml
from smr_edge.core.errors import InputError
from smr_edge.formulas import Filters, Formulas, steady


def compiled(text, **settings):
    return Formulas({"test": text}, ["a", "b"], DiagnosisConfig.model_validate(settings))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + b / 8 - 1", -9.5),
        ("sqrt(a * a + b * b) * max(a, b) - min(a, -b)", 24),
        ("exp(log(a)) + abs(-b) + sin(0) + cos(0)", 8),
        ("(2 < a <= 3) - (a > b) + (not a) + 2 * (a == 3 and b != 3) + 4 * (a > 9 or b)", 7),
        ("1 / 0", math.inf),
        ("9 ** 9 ** 9", math.inf),
        ("(-8) ** 0.5", math.nan),
    ],
)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_arithmetic(text, expected, batch):
    values = np.multiply.outer([3.0, 4.0], np.ones(batch))
    with np.errstate(all="ignore"):
        result = compiled(text).evaluate(values, steady)
    np.testing.assert_allclose(result, np.full((1, *batch), float(expected)), strict=True)


@pytest.mark.parametrize(
    ("text", "version_2", "version_1"),
    [
        ("b > 1", math.nan, math.nan),
        ("b != 1", math.nan, math.nan),
        ("not b > 1", math.nan, 1),
        ("a > 1 and b > 1", math.nan, math.nan),
        ("a < 1 and b > 1", 0, 0),
        ("a > 1 or b > 1", 1, 1),
        ("a < 1 or b > 1", math.nan, math.nan),
        ("a > 1 and b", math.nan, 1),
        ("5 < a < b", 0, 0),
        ("(a > 1) + (b > 1)", 1, 1),
        ("known(a) + 2 * known(b) + 4 * known(a < 1 and b > 1) + 8 * known(high)", 5, 5),
        ("not surely(high)", 1, 1),
        ("high or a < 1", math.nan, math.nan),
        ("3 * high", 0, 0),
    ],
)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_condition_on_a_missing_reading_is_unknown_as_in_kleenes_logic(text, version_2, version_1, batch):
    values = np.multiply.outer([3.0, np.nan], np.ones(batch))
    for version, expected in ((2, version_2), (1, version_1)):
        with np.errstate(all="ignore"):
            result = compiled(text, version=version, terms={"high": "b > 1"}).evaluate(values, steady)
        np.testing.assert_allclose(result, np.full((1, *batch), float(expected)), strict=True)


def stream(text, times_s, signal):
    formulas = compiled(text)
    filters = Filters(formulas, ())
    steps_s = np.diff(times_s, prepend=times_s[0] - 1)
    return [filters.evaluate(s, np.array([a, 0.0]))[0] for s, a in zip(steps_s, signal, strict=True)]


AWKWARD_NUMBERS = st.sampled_from(
    [0.0, -0.0, 1.0, -1.0, 1.5, -8.0, 3.0, 1e300, math.inf, -math.inf, math.nan]
)
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "0", "3", "1.5"]),
    lambda inner: st.one_of(
        st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["+", "-", "*", "/", "**", "<", ">=", "==", "!=", "and", "or"]),
            inner,
        ),
        st.builds(
            "{}({})".format,
            st.sampled_from(["sqrt", "log", "exp", "sin", "abs", "known", "surely", "-"]),
            inner,
        ),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
        st.builds("{}({}, 3)".format, st.sampled_from(["lag", "rate"]), inner),
        st.builds("(not {})".format, inner),
    ),
    max_leaves=6,
)


@given(
    EXPRESSIONS,
    st.lists(st.tuples(st.sampled_from([1.0, 2.5]), AWKWARD_NUMBERS, AWKWARD_NUMBERS), max_size=6),
)
def test_one_run_in_plain_floats_gives_what_numpy_gives_for_a_batch(text, steps):
    formulas = compiled(text)
    alone, in_batch = Filters(formulas, ()), Filters(formulas, (1,))
    for elapsed_s, *values in steps:
        expected = in_batch.evaluate(elapsed_s, np.array(values)[:, None])[:, 0]
        np.testing.assert_allclose(alone.evaluate(elapsed_s, np.array(values)), expected, rtol=1e-9)


def test_a_lag_follows_the_exponential_through_uneven_steps_and_gaps():
    times_s = np.array([0, 1, 2, 7, 7.5, 20])
    lagged = stream("lag(a, 10)", times_s, [0, 1, np.nan, 1, 1, 1])
    expected = np.where(times_s == 2, np.nan, 1 - np.exp(-times_s / 10))
    np.testing.assert_allclose(lagged, expected)


def test_the_rate_of_a_lagged_ramp_is_its_slope():
    times_s = np.arange(200.0)
    assert stream("rate(lag(a, 3), 5)", times_s, 0.25 * times_s)[-1] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.real", "Attribute is not allowed"),
        ("open('x')", "no function is named 'open'"),
        ("a[0]", "Subscript is not allowed"),
        ("'a'", "Constant is not allowed"),
        ("a ^ 2", r"a \*\* b"),
        ("a +", "not an expression"),
        ("lag(a, b)", "time constant"),
        ("min(a)", "takes 2"),
        ("-" * 500 + "a", "deep"),
        ("a + " * 900 + "a", "characters long"),
    ],
)
def test_anything_off_the_whitelist_is_refused_with_its_line(tmp_path, text, message):
    path = tmp_path / "diagnosis.yaml"
    path.write_text(f'balances:\n  mine:\n    limits: {{10: 1}}\n    residual: "{text}"\n')
    with pytest.raises(InputError, match=f"line 4, balances.mine.residual: .*{message}"):
        load_yaml(path, DiagnosisConfig)


@pytest.mark.parametrize(
    ("text", "message"), [("aa", "did you mean 'a'"), ("x", "defined by itself"), ("lag(k, 1)", "inside lag")]
)
def test_a_name_that_cannot_be_resolved_is_refused(text, message):
    balance = {"residual": "k", "coefficients": {"k": 1}, "limits": {1: 1}}
    with pytest.raises(InputError, match=message):
        compiled(text, terms={"x": "y + 1", "y": "x"}, balances={"one": balance})
