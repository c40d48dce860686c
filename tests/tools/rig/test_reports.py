import re
from datetime import UTC, datetime
from xml.etree import ElementTree

from smr_tools.rig import plots

SCENARIO = """
seed: 7
duration_s: 5
faults: [{kind: sensor_bias, target: room_temp_c, severity: 0.375}]
expect: [{margin: {name: fuel_temperature, status: exceeded}}]
"""


def test_the_report_of_a_failed_run_has_what_is_needed_to_understand_and_repeat_it(
    smr, tmp_path, monkeypatch
):
    figures, plot_of = [], plots.Plot.of
    monkeypatch.setattr(
        plots.Plot, "of", lambda figure, caption: figures.append(figure) or plot_of(figure, caption)
    )
    (tmp_path / "hot.yaml").write_text(SCENARIO)
    outcome = smr("hil", tmp_path / "hot.yaml", "--out", tmp_path / "out", "--jobs", 1)
    assert "expected: margin fuel_temperature is exceeded at the end; seen: safe" in outcome.out
    assert "seed 7" in outcome.out

    page = (tmp_path / "out/report.html").read_text()
    assert "Seed 7, starting at full_power" in page and "<td>0.375</td>" in page
    finished = datetime.fromisoformat(re.search(r"Finished at (\S+)", page)[1])
    assert 0 <= (datetime.now(UTC) - finished).total_seconds() < 300
    labels = [line.get_label() for axes in figures[0].axes for line in axes.lines]
    assert {"fuel_temperature: bound", "limit, 3120 K"} <= set(labels)
    assert ElementTree.parse(tmp_path / "out/junit.xml").find(".//property[@name='seed']").get("value") == "7"
