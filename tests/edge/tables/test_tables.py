import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from smr_edge.tables import records
from smr_edge.tables.files import read_cells
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_chunks, write_table


@pytest.fixture
def table_of(tmp_path):
    def read(content):
        path = tmp_path / "history.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "time_s,flow\n0,1234.5\n1,-2.25\n",
        "\ufefftime_s,flow\r\n0,1234.5\r\n1,-2.25",
        "time_s;flow\n0;1234,5\n1;-2,25\n",
        "time_s;flow\n0;1.234,5\n1;\u22122,25\n",
        "time_s\tflow\n0\t1 234.5\n1\t-2.25E0\n",
        'time_s,flow\n0,"1,234.5"\n1,-2.25\n',
        "Loop 1 export\n\n Time (s) , FLOW \n0, 1234.5\n\n,\n1, -2.25\n",
        "sep=;\nLoop 1;\ntime_s;flow;\n0;1234.5;\n1;-2.25;\n",
        "time_s,flow\ns,kg/s\n0,1234.5\n1,-2.25\n",
        ",time_s,flow\n0,0,1234.5\n1,1,-2.25\n",
        "time_s,flow\n0,1234.5\ntime_s,flow\n1,-2.25\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(table_of, content):
    table = table_of(content)
    assert table.times_s().tolist() == [0, 1]
    assert table.matrix(table.channel_names()).tolist() == [[1234.5], [-2.25]]
    assert table.numbers("flow").tolist() == [1234.5, -2.25]


def test_words_and_empty_cells_are_missing(table_of):
    cells = ["Bad", "", "I/O Timeout", "#DIV/0!", "inf", "Intf Shut", "7"]
    table = table_of("time,flow,dead,state\n" + "".join(f"{i},{c},Bad,auto\n" for i, c in enumerate(cells)))
    np.testing.assert_array_equal(table.numbers("flow"), [np.nan] * 6 + [7])
    assert np.isnan(table.numbers("dead")).all()
    assert table.channel_names() == ["flow"]
    with pytest.raises(InputError, match="line 2, column 'state': expected numbers"):
        table.numbers("state")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-03-31 23:59:30", "2024-04-01 00:00:00"),
        ("2024-04-01T01:59:30+02:00", "2024-04-01T00:00:00Z"),
        ("31.03.2024 23:59:30", "1.4.2024 0:00"),
        ("3/31/2024 11:59:30 PM", "4/1/2024 12:00:00 AM"),
        ("31/03/24 23:59:30.000", "01/04/24 00:00:00.000"),
        ("31-Mar-24 23:59:30", "01-APR-24 00:00:00"),
        ('"Sun, March 31, 2024 23:59:30"', "2024/04/01"),
    ],
)
def test_timestamps_become_unix_seconds(table_of, first, second):
    table = table_of(f"DateTime,flow\n{first},1\n{second},2\n")
    end_s = pd.Timestamp("2024-04-01", tz="UTC").timestamp()
    assert table.times_s().tolist() == [end_s - 30, end_s]


def test_a_column_with_the_other_decimal_mark_is_not_passed_over(table_of):
    assert table_of("a;b\n1,5;2.5\n").channel_names() == ["a", "b"]


def test_a_row_of_dashes_for_units_is_dropped_but_a_row_of_missing_readings_is_not(table_of):
    assert table_of("datetime;a\n;-\n2024-01-01 10:00;1\n").rows == 1
    assert table_of("a;b\nBad;Bad\n1;2\n").rows == 2


def test_date_and_time_may_be_two_columns(table_of):
    assert table_of("Date,Time,a\n2024-01-01,23:59:59,1\n2024-01-02,00:00:01,1\n").period_s() == 2


def test_an_ambiguous_date_is_refused_only_where_it_matters(table_of):
    one_day = table_of("time,a\n01/02/2024 10:00,1\n01/02/2024 10:01,1\n")
    assert one_day.period_s() == 60
    with pytest.raises(InputError, match="day first or month first"):
        one_day.instants_s("time")
    with pytest.raises(InputError, match=r"line 3.*day first or month first"):
        table_of("time,a\n01/02/2024 10:00,1\n02/02/2024 10:01,1\n").times_s()


def test_runs_may_interleave_and_gaps_leave_the_period(table_of):
    table = table_of("run,time_s,a\nx,0,1\ny,0,1\nx,2,1\ny,2,1\nx,900,1\n")
    assert {name: rows.tolist() for name, rows in table.runs().items()} == {"x": [0, 2, 4], "y": [1, 3]}
    assert table.period_s() == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time_s,flow\n", "no rows"),
        ("0,1.5\n1,2.5\n", "line 1: expected a name for each column"),
        ("time_s,flow,flow\n0,1,2\n", "'flow' is given twice"),
        ("time_s,flows\n0,1\n", "no column 'flow'; did you mean 'flows'"),
        ("time_s,flow\n0,1\n1,2\n2\n", "line 4: has 1 cells"),
        ("time_s,flow\n0,1\n1,2,5\n2,3\n", "line 3: has 3 cells"),
        ("time_s,flow\n5,1\n\n4,1\n", "line 4: time_s runs backwards, from 5 to 4"),
        ("time_s,flow\n0,1\n,1\n", "line 3, column 'time_s': the time is missing"),
        ("time_s,flow\n0,1.5\n1,2 bar\n", "line 3, column 'flow': '2 bar' is not a plain number"),
        ("time_s;flow\n0;1.234\n1;2.345\n", "decimal mark or a thousands mark"),
        ("time,flow\n43869.6713888889,1\n43869.671400463,2\n", "spreadsheet's day numbers"),
        ("run,time_s,flow\na,0,1\na,1,1\nTotal,1,2\n", "line 4: 'Total' looks like a summary"),
        ("time_s;flow\n0;1,5\n1;2.5\n", "another decimal mark"),
        ("time_s,flow\n0,1\n".encode("utf-16-le"), "zero byte"),
        pytest.param("x" * 2**21, "longer than", id="endless line"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(table_of, content, message):
    with pytest.raises(InputError, match=f"history.csv.*{message}"):
        table = table_of(content)
        table.times_s()
        table.numbers("flow")


def test_a_damaged_parquet_file_is_refused(tmp_path):
    (tmp_path / "a.parquet").write_text("time_s,flow")
    with pytest.raises(InputError, match="not readable as a Parquet table"):
        read_table(tmp_path / "a.parquet")


def test_parquet_from_pandas_keeps_times_categories_and_gaps(tmp_path):
    times = pd.date_range("2024-01-01 01:00", periods=2, freq="2s", tz="Europe/Berlin", name="timestamp")
    columns = {"label": pd.Categorical(["a", None]), "n": pd.array([1, None], "Int64"), "on": [True, False]}
    pd.DataFrame(columns, index=times).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.times_s().tolist() == [time.timestamp() for time in times]
    assert table.text("label").tolist() == ["a", ""]
    np.testing.assert_array_equal(table.matrix(table.channel_names()), [[1, 1], [np.nan, 0]])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@given(st.lists(st.tuples(st.floats(allow_infinity=False), st.text("ab1,;\"'=+-@é\n ")), min_size=1))
def test_what_is_written_is_read_back(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"round_trip.{suffix}"
    numbers, words = [number for number, _ in rows], [word.strip() for _, word in rows]
    write_table(path, {"index": np.arange(len(rows)), "number": numbers, "word": words})
    table = read_table(path, ReadOptions(usual_bad_values=False))
    np.testing.assert_array_equal(table.numbers("number"), numbers)
    assert table.text("word").tolist() == words


def test_text_does_not_become_a_formula(tmp_path):
    write_table(tmp_path / "a.csv", {"=name": ["=1+1", "@x"], "number": [-1.5, np.nan]})
    assert (tmp_path / "a.csv").read_text() == "'=name,number\n'=1+1,-1.5\n'@x,\n"


def test_each_kind_of_column_is_written_in_its_place(tmp_path):
    doubles = {"a": [0.1, np.nan], "b": [-np.inf, 2.0]}
    write_table(
        tmp_path / "a.csv", {"word": ["", "x,\n"], **doubles, "c": np.float32([0.1, 1]), "d": [0.5, 3.0]}
    )
    assert (tmp_path / "a.csv").read_text() == 'word,a,b,c,d\n,0.1,-inf,0.1,0.5\n"x,\n",,2.0,1.0,3.0\n'
    write_table(tmp_path / "a.csv", {"a": doubles["a"]})
    assert (tmp_path / "a.csv").read_text() == 'a\n0.1\n""\n'


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def chunks():
        yield {"a": [1]}
        raise InputError("the source broke")

    (tmp_path / "a.csv").write_text("kept")
    with pytest.raises(InputError):
        write_chunks(tmp_path / "a.csv", chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_pipe_is_not_replaced_and_a_failure_names_the_users_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not an ordinary file"):
        write_table(tmp_path / "pipe", {"flow": [1.0]})
    assert (tmp_path / "pipe").is_fifo()
    with pytest.raises(OSError) as failure:
        write_table(tmp_path / ("x" * 255), {"flow": [1.0]})
    assert failure.value.filename == str(tmp_path / ("x" * 255))


@pytest.mark.parametrize("mark", ".,")
def test_gaps_do_not_change_how_the_other_cells_are_read(table_of, mark):
    cells = ["1.5", "", "-2.25e1", "Bad", "1 234.5", "", "7"]
    table = table_of("time_s;flow\n" + "".join(f"{t};{c.replace('.', mark)}\n" for t, c in enumerate(cells)))
    np.testing.assert_equal(table.numbers("flow"), [1.5, np.nan, -22.5, np.nan, 1234.5, np.nan, 7])


def test_memory_is_linear_in_the_rows(table_of, monkeypatch):
    monkeypatch.setattr(records, "_CHUNK_CELLS", 300)
    peaks = []
    for rows in (1_000, 10_000):
        content = ("time_s,a,b\n" + "".join(f"{row},{row / 8},Bad\n" for row in range(rows))).encode()
        tracemalloc.start()
        assert table_of(content).matrix(["a", "b"]).shape == (rows, 2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 12 * peaks[0]


def test_the_semicolon_of_a_node_id_separates_no_cells(table_of):
    table = table_of("node,value\nns=2;s=Flow,1\nnsu=urn:loop;i=7,2\n")
    assert table.text("node").tolist() == ["ns=2;s=Flow", "nsu=urn:loop;i=7"]


def test_a_first_row_of_words_can_be_data(tmp_path):
    (tmp_path / "words.csv").write_text("name,note\na,spare\nb,2nd pump\n")
    assert read_cells(tmp_path / "words.csv").text("name").tolist() == ["a", "b"]
