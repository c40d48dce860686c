"""What the demo shows: a live panel on a terminal, and plain lines anywhere else."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from smr_tools.rig.judge import Outcome, RunJudge, failure_in_words
from smr_tools.rig.sample import Sample, View

_PROGRESS_PERIOD_S = 60.0
_STATE_STYLES = {"hold": "bold yellow", "run_back": "bold yellow", "shutdown": "bold red"}


def _clock(time_s: float) -> str:
    return f"{int(time_s // 60):3}:{int(time_s % 60):02}"


def _readings(sample: Sample) -> str:
    truth = sample.truth
    return (
        f"{truth['neutron_power_pct']:.1f} % power, {truth['electric_power_mw']:.1f} MWe, "
        f"{truth['average_temp_c']:.1f} C, {truth['primary_pressure_mpa']:.2f} MPa"
    )


def _rows(view: View) -> Iterator[tuple[str, Text]]:
    yield "State", Text(f"{view.state}: {view.reason}", _STATE_STYLES.get(view.state, ""))
    yield "Condition", Text(view.condition)
    yield "Plan", Text(f"{' > '.join(view.plan.path) or 'none'} ({view.plan.mode})")
    for margin in view.margins:
        known = margin.status in ("safe", "exceeded")
        figures = (
            f"bound {margin.bound:.4g}, limit {margin.limit:.4g} {margin.unit}" if known else margin.status
        )
        yield "Margin", Text(f"{margin.name}: {figures}", "red" if margin.status == "exceeded" else "")
    yield "Alarms", Text(", ".join(view.alarms), "red") if view.alarms else Text("none")


class Display:
    """Prints the demo's log as it grows, draws its live panel, and sums it up."""

    def __init__(self, console: Console, judge: RunJudge) -> None:
        self._console, self._judge = console, judge
        self._printed = 0
        self._progress_due_s = 0.0

    def say(self, line: str, style: str = "") -> None:
        self._console.print(Text(line, style), soft_wrap=True)

    def print_news(self) -> None:
        """Print the new lines of the log and, without a terminal, a line of progress now and then."""
        log, sample = self._judge.outcome.log, self._judge.latest
        for time_s, text, is_trouble in log[self._printed :]:
            self.say(f"{_clock(time_s)}  {text}", "red" if is_trouble else "")
        self._printed = len(log)
        if sample and sample.view and sample.time_s >= self._progress_due_s and not self._console.is_terminal:
            self._progress_due_s += _PROGRESS_PERIOD_S
            self.say(f"{_clock(sample.time_s)}    {_readings(sample)}; recognised: {sample.view.condition}")

    def panel(self) -> RenderableType:
        """The live view of the latest sample."""
        sample = self._judge.latest
        if sample is None or sample.view is None:
            return Panel("Starting the controller...")
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column()
        table.add_row("Plant", _readings(sample))
        table.add_row("Power", ProgressBar(100, sample.truth["neutron_power_pct"], 50, complete_style="cyan"))
        for row in _rows(sample.view):
            table.add_row(*row)
        title = (
            f"{_clock(sample.time_s).strip()} of {_clock(self._judge.outcome.scenario.duration_s).strip()}"
        )
        return Panel(table, title=f"Plant time {title}", title_align="left")

    def summarise(self, outcome: Outcome, by_hand: list[str]) -> None:
        """Print each check. After a change by hand, one that does not hold is no failure of the demo."""
        self.say("\nSummary, judged from the plant's true state", "bold")
        for check in outcome.checks:
            if check.passed:
                self.say(f"  ok       {check.words}")
            else:
                verdict, style = ("not met", "yellow") if by_hand else ("FAILED", "red")
                self.say(f"  {verdict:8} {failure_in_words(check)}", style)
        if by_hand:
            self.say("These checks are for the scripted run, which was changed by hand:", "bold")
            for words in by_hand:
                self.say(f"  {words}")
        if outcome.figures:
            self.say(f"Over {outcome.connection}: {outcome.figures_in_words}")
