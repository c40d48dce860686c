"""Historians' exports must read as the same clean table, or be refused with the cause."""

import gzip
import tracemalloc
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from smr_edge.tables import files, records
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.reader import read_table

START = pd.Timestamp("2024-03-14", tz="UTC").timestamp()
TIMES_S = START + 10 * np.arange(30)
CLEAN = pd.DataFrame(
    {
        "timestamp": pd.date_range("2024-03-14", periods=30, freq="10s"),
        "PT1": 155 + np.arange(30) / 8,
        "FT1": 1650.5 - np.arange(30) % 7,
    }
)
LONG = CLEAN.melt("timestamp", var_name="tag")
NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "a.csv").write_text(text)
        return read_table(str(tmp_path / "a.csv"), ReadOptions(**options))

    return read


def assert_clean(table):
    assert sorted(table.channel_names()) == ["FT1", "PT1"]
    np.testing.assert_array_equal(table.matrix(["PT1", "FT1"]), CLEAN[["PT1", "FT1"]])
    np.testing.assert_allclose(np.diff(table.times_s()), 10, atol=0.4)
    assert table.period_s() == pytest.approx(10, abs=0.02)


def timed(name, times):
    return CLEAN.drop(columns="timestamp").assign(**{name: times})


EXPORTS = {
    "long, by tag": LONG,
    "long, by time": LONG.sort_values("timestamp").assign(Quality="Good", unit="bar"),
    "long, newest first": LONG[::-1].assign(quality=192).rename(columns={"tag": "TagName"}),
    "long, repeated": pd.concat([LONG, LONG[:5]]).assign(StatusCode=0),
    "long, each tag on its own clock": LONG.assign(
        timestamp=LONG.timestamp + pd.to_timedelta(np.arange(60) % 3 * 20 + np.repeat([0, 5000], 30), "ms")
    ),
    "epoch ms": timed("timestamp", (TIMES_S * 1000).astype(int)),
    "epoch ns": timed("ts", TIMES_S.astype(int) * 10**9),
    "minutes": timed("Time (min)", (np.arange(30) / 6).round(4)),
    "hours": timed("elapsed_hours", (np.arange(30) / 360).round(4)),
    "time since": timed("Time since trip [min]", np.arange(30) / 6),
    "time of day": timed("Time (hh:mm:ss)", CLEAN.timestamp.dt.time),
    "t in ms": timed("t_ms", np.arange(30) * 10_000),
    "unit in the time's cells": timed("time", [f"{row / 6:.4f} min" for row in range(30)]),
    "UTC in the heading": timed("Timestamp (UTC)", CLEAN.timestamp),
    "unknown heading": timed("Horodatage", CLEAN.timestamp.dt.strftime("%d.%m.%Y %H:%M:%S")),
    "units in cells": CLEAN.assign(FT1=CLEAN.FT1.astype(str) + " kg/s"),
    "quality of each channel": CLEAN.assign(**{"PT1.Quality": 192, "FT1 status": "Good"}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_as_the_clean_table(read, name):
    assert_clean(read(EXPORTS[name]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_windows_text_with_descriptions_and_units(tmp_path, encoding):
    header, _, body = CLEAN.to_csv(index=False, sep="\t").partition("\n")
    text = f"{header}\n\t1st stage\tDurchfluß\n\t°C\tm³/h\n{body}"
    (tmp_path / "a.txt").write_text(text, encoding)
    table = read_table(tmp_path / "a.txt")
    assert_clean(table)
    assert table.units == {"PT1": "°C", "FT1": "m³/h"}


def test_a_row_of_units_gives_the_unit_of_time(read):
    assert read("time,a\nmin,bar\n0,1\n2,1\n").period_s() == 120
    assert read("time,a\n0,1\n2,1\n", time_unit="h").period_s() == 7200


@pytest.mark.parametrize("name", ["T", "T_min", "residence_time_s", "min"])
def test_a_reading_is_not_taken_for_the_time(read, name):
    values = [5, 3, 4, 1] if name == "min" else [1, 2, 3, 4]
    assert read(pd.DataFrame({name: values, "a": 1.5})).channel_names() == [name, "a"]


def test_gzip_parquet_and_workbooks(tmp_path):
    CLEAN.to_csv(tmp_path / "a.csv.gz", index=False)
    CLEAN.set_index("timestamp").rename_axis(None).to_parquet(tmp_path / "a.parquet")
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    for name in ("a.csv.gz", "a.parquet", "a.xlsx"):
        table = read_table(tmp_path / name)
        assert_clean(table)
        assert table.times_s()[0] == START
    assert table.place(0).endswith("a.xlsx, row 4")


def test_one_of_several_sheets_must_be_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    for row in (["run", "a"], [1, 2.5]):
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="'Sheet', 'Data'; name one with --sheet"):
        read_table(tmp_path / "a.xlsx")
    assert list(read_table(tmp_path / "a.xlsx", ReadOptions(sheet="Data")).runs()) == ["1"]


def test_damaged_and_oversized_archives_are_refused(tmp_path, monkeypatch):
    packed = gzip.compress(CLEAN.to_csv().encode())
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1000)
    cases = [("a.gz", packed[:60], "cut short"), ("b.gz", packed, "unpacks"), ("c.xlsx", b"a,b", "workbook")]
    for name, content, message in cases:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        (["Good", "Bad_Timeout", "Uncertain", ""], {}),
        ([192, 0, 64, 216], {}),
        ([0, 0x80000000, 0x40000000, 0], {}),
        (["0x0", "0x80340000", "0x40920000", "0x0"], {}),
        ([1, 0, 2, 1], {"good_quality": ["1"]}),
    ],
)
def test_quality_marks_cells_in_both_layouts(read, codes, options):
    rows = pd.DataFrame({"time_s": range(4), "value": [1.5, 0, 0, 2.5], "quality": codes})
    wide = rows.rename(columns={"value": "a", "quality": "a_quality"}).assign(b=7)
    for table in (read(wide, **options), read(rows.assign(tag="a"), **options)):
        np.testing.assert_array_equal(table.numbers("a"), [1.5, NAN, NAN, 2.5])
        assert "Cells taken as missing in 'a', of 4: 2 of bad quality" in table.notes(["a"])


def test_quality_codes_of_unknown_meaning_are_not_guessed(read):
    with pytest.raises(InputError, match="'0', '1' mean good"):
        read("a,a_quality\n1,0\n2,1\n")
    assert read("a,a_quality\n1,0\n2,1\n", data_columns=["a_quality"]).channel_names() == ["a", "a_quality"]


def test_steam_quality_and_a_pumps_status_are_readings(read):
    table = read("quality,outlet,outlet_quality,pump,pump_status\n0,1,0.25,5,0\n1,2,0.5,6,1\n")
    assert table.channel_names() == list(table.names) and len(table.names) == 5


def test_bad_values_are_missing_unless_the_readings_go_there(read):
    text = "a,b,pcm\n-9999,5,-9999\n150,-1,-9500\n3.4e38,6,0\n"
    table = read(text, bad_values=[-1])
    expected = [[NAN, 5, -9999], [150, NAN, -9500], [NAN, 6, 0]]
    np.testing.assert_array_equal(table.matrix(table.names), expected)
    assert "1 with the bad value -9999, 1 with the bad value 3.4e+38" in table.notes(table.names)[0]
    assert read("switch\n0\n65535\n").numbers("switch").tolist() == [0, 65535]
    assert read(text, usual_bad_values=False).numbers("a")[0] == -9999


def test_every_column_is_used_or_named(read):
    table = read("time_s,a,b,pump,mixed,dead\n0,1,2,OFF,1 bar,\n1,Bad,2,ON,90 kPa,\n")
    assert table.matrix(["a", "pump"])[:, 1].tolist() == [0, 1]
    assert table.text_names() == ["mixed"]
    assert table.notes(["a", "pump"]) == [
        "Columns left out, as they are not inputs (1): 'b'",
        "Columns left out, as they hold text such as '1 bar' (1): 'mixed'",
        "Columns left out, as they hold no reading (1): 'dead'",
        "Cells taken as missing in 'a', of 2: 1 empty or not a number",
    ]


@given(st.sampled_from(["Europe/Berlin", "America/Chicago", "Australia/Lord_Howe"]), st.integers(0, 1199))
def test_local_time_reads_as_the_instants_that_it_was_made_from(tmp_path_factory, zone, phase_s):
    ends = {
        "Europe/Berlin": "2024-10-27",
        "America/Chicago": "2024-11-03",
        "Australia/Lord_Howe": "2024-04-06",
    }
    instants_s = pd.Timestamp(ends[zone], tz="UTC").timestamp() + phase_s + 900 * np.arange(-4, 70)
    local = [datetime.fromtimestamp(second, ZoneInfo(zone)).replace(tzinfo=None) for second in instants_s]
    path = tmp_path_factory.getbasetemp() / "local.csv"
    path.write_text("time,tag,value\n" + "".join(f"{t},{tag},1\n" for tag in "ab" for t in local))
    np.testing.assert_array_equal(read_table(path, ReadOptions(zone=zone)).times_s(), instants_s)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time,a\n2024-10-27 02:59,1\n2024-10-27 02:00,1\n", {}, "line 3.*daylight saving.*--zone"),
        ("time,tag,value\n2024-10-27 02:30,a,1\n2024-10-27 02:30,a,2\n", {}, "line 3.*daylight saving"),
        ("time,a\n2024-03-31 02:30,1\n", {"zone": "Europe/Berlin"}, "skip this time"),
        ("time,a\n2024-03-30 02:30 CET,1\n", {}, "'CET'.*--zone"),
        ("time,a\n13/01/2024 10:00,1\n01/14/2024 10:00,1\n", {}, "line 3.*order of the other dates"),
        ("time,a\n24-03-14 23:59,1\n24-03-15 00:00,1\n", {}, "--date-order"),
        ("time,a\n20240314000000,1\n20240314000010,1\n", {}, "too large for seconds"),
        ("time_s,tag,value\n0,a,1\n0,a,2\n", {}, "line 3: a has another value.*line 2"),
        ("time_s,tag,value\n0,a,1\n0,,2\n", {}, "line 3: tag is empty"),
        (LONG.sort_values("timestamp").set_axis(["time", "Ort", "Zahl"], axis=1), {}, "--long 'Ort,Zahl'"),
        (LONG.sort_values("timestamp").drop(columns="tag"), {}, "no column of tags"),
        ("Time (m),a\n0,1\n1,1\n", {}, "'m' is not known as a unit of time"),
        ("time,a\n0,1\n", {"zone": "Berlin"}, "not a zone"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options).times_s()


def test_options_settle_what_the_file_leaves_open(read):
    assert_clean(read(LONG.set_axis(["time", "Ort", "Zahl"], axis=1), long=["Ort", "Zahl"]))
    assert read("time,a\n01/02/2024,1\n02/02/2024,1\n", date_order="dmy").period_s() == 86_400
    assert read("a;b\n1.234;1\n", decimal="comma").numbers("a").tolist() == [1234]
    for stamp in ("14.3.2024 1:00 CET", "3/14/2024 02:00 GMT+2", "Thu Mar 14 01:00:00 2024"):
        assert read(f"time,a\n{stamp},1\n", zone="Europe/Berlin").times_s().tolist() == [START]
    assert read("Time (UTC),a\n2024-03-14,1\n", zone="Europe/Berlin").times_s().tolist() == [START]


def test_a_tag_stored_on_change_holds_and_a_polled_one_goes_missing(read):
    rows = [(second, "fast", second) for second in range(60)]
    rows += [(second, "stops", 1) for second in range(20)] + [(2, "valve", 0), (40, "valve", 1)]
    table = read(pd.DataFrame(rows, columns=["time_s", "tag", "value"]))
    np.testing.assert_array_equal(table.numbers("valve"), [NAN] * 2 + [0] * 38 + [1] * 20)
    np.testing.assert_array_equal(table.numbers("stops"), [1] * 30 + [NAN] * 30)
    assert table.remarks[1].endswith(": 66")


def test_a_long_table_keeps_its_runs_and_labels(read):
    table = read("run,time_s,tag,value,label\nx,0,a,1,ok\ny,0,a,2,leak\nx,0,b,3,ok\ny,1,b,4,leak\n")
    assert table.text("label").tolist() == ["ok", "leak", "leak"]
    np.testing.assert_array_equal(table.matrix(["a", "b"]), [[1, 3], [2, NAN], [2, 4]])


FOLDERS = {
    "days that overlap": {"day10": CLEAN[18:], "day9": CLEAN[:20]},
    "long days": {"1": LONG[LONG.index % 30 < 9], "2": LONG[LONG.index % 30 >= 9]},
    "a file for each tag": {tag: rows.drop(columns="tag") for tag, rows in LONG.groupby("tag")},
    "other channels": {"p": CLEAN[["timestamp", "PT1"]], "f": CLEAN[["timestamp", "FT1"]]},
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_reads_as_the_clean_table(tmp_path, name):
    for (stem, frame), style in zip(FOLDERS[name].items(), ({}, {"sep": ";", "decimal": ","}), strict=True):
        frame.to_csv(tmp_path / f"{stem}.csv", index=False, **style)
    (tmp_path / "notes.md").write_text("Loop 1")
    table = read_table(tmp_path)
    assert_clean(table)
    assert list(table.runs()) == [""] and "'notes.md'" in " ".join(table.remarks)


def test_files_that_do_not_continue_each_other_are_runs(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,x\n0,1\n1,2\n")
    (tmp_path / "b.csv").write_text("Time (s),X,y\n0,1,5\n1,2 bar,5\n")
    table = read_table([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert {run: rows.tolist() for run, rows in table.runs().items()} == {"a": [0, 1], "b": [2, 3]}
    np.testing.assert_array_equal(table.numbers("y"), [NAN, NAN, 5, 5])
    with pytest.raises(InputError, match=r"b\.csv, line 3"):
        table.numbers("x")


def test_files_in_different_units_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("time_s,p\ns,bar\n0,1\n")
    (tmp_path / "b.csv").write_text("time_s,p\ns,kPa\n1,100\n")
    with pytest.raises(InputError, match="gives p in kPa, but an earlier file in bar"):
        read_table(tmp_path)


def test_memory_is_linear_when_no_two_tags_share_a_moment(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_CHUNK_CELLS", 300)
    peaks = []
    for tags in (5, 5, 50):
        moments = (datetime(2024, 1, 1) + timedelta(seconds=10 * row / tags) for row in range(60 * tags))
        lines = (f"{moment},T{row % tags},{row}\n" for row, moment in enumerate(moments))
        (tmp_path / "a.csv").write_text("time,tag,value\n" + "".join(lines))
        tracemalloc.start()
        table = read_table(tmp_path / "a.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        np.testing.assert_array_equal(table.matrix(table.channel_names()).ravel(), range(60 * tags))
    assert peaks[2] < 12 * peaks[1]
