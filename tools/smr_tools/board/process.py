"""What a process costs, from Linux's /proc."""

from pathlib import Path


def resident_mib(pid: int | str = "self") -> float:
    """A process's resident memory."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) / 1024


def cpu_s(pid: int | str = "self") -> float:
    """The processor time that a process's living threads have used, to the nanosecond."""
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9
