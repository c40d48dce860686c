"""The procedure in docs/dispatch.md, against a running controller."""

import time
from datetime import UTC, datetime

import pytest

from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.reader import read_table
from smr_edge.tables.schedules import schedule_rows
from support.station import kiln_station, until

BERLIN = ReadOptions(zone="Europe/Berlin")


def rows_of(tmp_path, text, options=BERLIN, **named):
    (path := tmp_path / "schedule.csv").write_text(text)
    return schedule_rows(read_table(path, options), **named)


def utc(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def test_the_hour_that_comes_twice_in_autumn_gives_two_rows(tmp_path):
    text = "Zeit;Leistung [MW]\n" + "".join(
        f"31.10.2027 {clock};{power}\n"
        for clock, power in [
            ("01:30", "40,5"),
            ("02:00", 41),
            ("02:30", 42),
            ("02:00", 43),
            ("02:30", 44),
            ("03:00", 45),
        ]
    )
    rows = rows_of(tmp_path, text)
    assert [row.unix_s for row in rows] == [utc(2027, 10, 30, 23, 30) + 1800 * index for index in range(6)]
    assert (rows[0].target, rows[3].target) == ("40.5 MW", "43 MW")


def test_the_shipped_week_crosses_the_start_of_summer_time():
    rows = schedule_rows(read_table(shipped("configs", "schedules", "week.csv")))
    assert (rows[0].unix_s, rows[-1].unix_s) == (utc(2027, 3, 21, 23), utc(2027, 3, 28, 21))
    assert rows[0].target == "24 MW"


def test_points_modes_and_repeats(tmp_path):
    text = "time,Target,mode\n2027-05-01 06:00,low,Stable\n2027-05-01 07:00,63,\n"
    text += "2027-05-01 08:00,63,\n2027-05-01 09:00,4 MW,\n"
    assert [row[1:] for row in rows_of(tmp_path, text)] == [("low", "stable"), ("63", None), ("4 MW", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,a,b\n2027-05-01 06:00,1,2\n", "--column; it could be a or b"),
        ("time,mw\n2027-05-01 06:00,1\n2027-05-01 07:00,\n2027-05-01 08:00,3\n", "line 3: mw has no value"),
        ("time,mw,mode\n2027-05-01 06:00,1,quick\n", "line 2: the mode 'quick'"),
        ("time,mw\n2027-05-01 06:00,1\n2027-05-01 06:00,2\n", "line 3"),
        ("time,power\n2027-05-01 06:00,40\n", "names no unit"),
        ("time,mw\n46468.25,40\n46468.5,30\n", "give --time-unit"),
        ("mw\n1\n2\n", "needs a column of times"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(tmp_path, text, ReadOptions())


def test_a_schedule_is_loaded_followed_and_replayed(smr, tmp_path):
    table = tmp_path / "schedule.csv"
    table.write_text(f"time,level\n{datetime.fromtimestamp(time.time() - 600, UTC).isoformat()},47\n")
    with kiln_station(tmp_path, {"dispatch": {"setpoint": "demand"}}) as station:
        where = ("--state-dir", station.state_dir)
        assert "1 row" in smr("schedule", table, *where).out
        assert "between 20 and 100 %" in smr("follow", *where).out
        until(lambda: station.plant.setpoints[0] == 47)
        assert station.client.status()["dispatch"]["source"] == "schedule"
        assert smr("request", 33, *where).status == 0
        until(lambda: station.plant.setpoints[0] == 33)
        assert station.fetch("/api/preview?target=41")[1]["modes"]["stable"]["path"][-1] == "41"
        table.write_text("time_min,level\n0,7\n")
        assert "--from-now" in smr("schedule", table, *where).err
        assert "levels go from 20 to 100" in smr("schedule", table, "--from-now", *where).err
    assert smr("replay", station.state_dir).status == 0
