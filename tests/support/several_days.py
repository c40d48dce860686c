"""A journal of three days of the kiln, with outages, that ends at a given time."""

from support.kiln import Kiln, kiln_config
from support.recording import NOON_UNIX_S, recording

DAY_S = 86400
PERIOD_S = 150
JOURNAL = {"journal": {"history_period_s": 2 * PERIOD_S}}
TRIP_AT_ONCE = {"supervision": {"consequences": {"trip": {"alone_s": 0}}}}
LONG_OUTAGE = (DAY_S, DAY_S + 3000)
SHORT_OUTAGE = (3 * DAY_S - 7245, 3 * DAY_S - 7200)
SHUTDOWN_S = 2 * DAY_S + 600
ACKNOWLEDGEMENTS = 250


class SlowKiln(Kiln):
    """Scanned seldom, so that days take few cycles."""

    period_s = PERIOD_S

    def advance(self):
        self.time_s += self.period_s
        self.heat = self.setpoints[0] * self.setpoints[1]


def run_until(loop, last_s):
    while loop.kiln.time_s <= last_s:
        loop.cycle()


def record_several_days(folder, end_unix_s):
    """The kiln stands at 100, is shut down on the third day, and then stands at 0. Gives the state folder."""
    config, kiln = kiln_config(folder, {"period_s": 60, **JOURNAL, **TRIP_AT_ONCE}), SlowKiln(100)
    state, clock_error_s = folder / "state", end_unix_s - 3 * DAY_S - NOON_UNIX_S
    with recording(config, state, kiln, clock_error_s=clock_error_s) as loop:
        for number in range(ACKNOWLEDGEMENTS):
            loop.ask("acknowledge", sender=f"shift {number}")
        run_until(loop, LONG_OUTAGE[0])
    kiln.time_s = LONG_OUTAGE[1]
    with recording(config, state, kiln, clock_error_s=clock_error_s) as loop:
        run_until(loop, SHUTDOWN_S - 1)
        kiln.smoke = 160
        run_until(loop, SHUTDOWN_S + 600)
        kiln.smoke = 0
        run_until(loop, SHORT_OUTAGE[0] - PERIOD_S)
        kiln.time_s = SHORT_OUTAGE[0]
        loop.cycle()
    # An outage lasts at least one period of the run that ends it.
    kiln.time_s, kiln.period_s = SHORT_OUTAGE[1], 30
    config = config.model_copy(update={"period_s": kiln.period_s})
    with recording(config, state, kiln, clock_error_s=clock_error_s) as loop:
        run_until(loop, 3 * DAY_S)
    return state
