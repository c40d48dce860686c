import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from smr_edge.core.text import decode_text

WORDS = ["°C", "m³/h", "µS/cm", "Température", "Durchfluß", "±1", "€", "Ø", "kg/s"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(st.lists(st.sampled_from(WORDS), max_size=4), st.sampled_from([0, 1, 300]))
def test_text_comes_back_as_it_was_saved(encoding, words, rows):
    text = ",".join(["name", *words]) + "\n" + "2024-01-01 10:00,1.5\n" * rows
    assert decode_text(text.encode(encoding), "a.csv") == text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(InputError, match=r"a\.csv: is not text"):
        decode_text(bytes(range(256)), "a.csv")
