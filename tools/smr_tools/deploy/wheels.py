"""Collects the wheels that smr-edge needs on a box, whose Python and processor may differ from ours.

pip picks each wheel for the box, but it decides conditions such as `python_version < "3.12"` for the machine
that it runs on. So the requirements are followed here as well, and pip is asked again for what it left out.
"""

import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from smr_edge.core.errors import InputError, OperationError

_EXTRA = "mqtt"  # it is small, and a box has no pip with which to add it later
_GLIBC_MINOR_VERSIONS = range(17, 29)  # glibc 2.28 is Debian 10


class TargetPlatform(NamedTuple):
    """The processor and the Python version of the box."""

    arch: str
    python: str  # such as "3.11"

    def pip_options(self) -> list[str]:
        platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in _GLIBC_MINOR_VERSIONS)]
        tags = [f"--platform={platform}_{self.arch}" for platform in platforms]
        return ["--only-binary=:all:", f"--python-version={self.python}", *tags]

    def needs(self, requirement: Requirement, extra: str) -> bool:
        """Whether a requirement applies on the box, to a package that is installed with this extra."""
        environment = {
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
            "implementation_version": f"{self.python}.0",
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "platform_machine": self.arch,
            "platform_system": "Linux",
            "sys_platform": "linux",
            "os_name": "posix",
            "extra": extra,
        }
        return requirement.marker is None or requirement.marker.evaluate(environment)


def _pip(*arguments: object) -> None:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise OperationError(f"pip {arguments[0]} failed:\n{done.stderr.strip()}")


def add_wheels(folder: Path, source: Path, target: TargetPlatform) -> str:
    """Fill `wheels` with smr-edge and all that it needs, and `tools` with pip. Returns smr-edge's version."""
    _pip("wheel", "--no-deps", "--wheel-dir", folder / "wheels", source.absolute())
    (wheel,) = (folder / "wheels").glob("*.whl")
    name, version, _, _ = parse_wheel_filename(wheel.name)
    if name != "smr-edge":
        raise InputError(f"{source}: is not smr-edge")
    options = target.pip_options()
    if (source / "constraints.txt").is_file():
        options.append(f"--constraint={source / 'constraints.txt'}")
    download_requirements(wheel, target, options)
    _pip("download", *options, "--dest", folder / "tools", "pip")
    return str(version)


def download_requirements(wheel: Path, target: TargetPlatform, pip_options: list[str]) -> None:
    """Put beside `wheel` exactly the wheels that it needs on the target."""
    asked: set[str] = set()
    while True:
        _pip("download", *pip_options, "--dest", wheel.parent, f"{wheel}[{_EXTRA}]", *sorted(asked))
        needed, missing = _follow_requirements(wheel, target)
        if not missing:
            break
        if missing <= asked:
            raise OperationError(f"pip gave no wheel for {', '.join(sorted(missing))}")
        asked |= missing
    for surplus in set(wheel.parent.glob("*.whl")) - needed:
        surplus.unlink()


def _follow_requirements(root: Path, target: TargetPlatform) -> tuple[set[Path], set[str]]:
    """The wheels beside `root` that it needs on the target, and the requirements that none of them meets."""
    available = {path: parse_wheel_filename(path.name)[:2] for path in root.parent.glob("*.whl")}
    missing: set[str] = set()
    no_extra = ""  # as environment markers spell it
    visited: set[tuple[Path, str]] = set()
    to_visit = {(root, no_extra), (root, _EXTRA)}
    while to_visit:
        wheel, extra = to_visit.pop()
        visited.add((wheel, extra))
        for requirement in _requirements_of(wheel):
            if not target.needs(requirement, extra):
                continue
            fitting = [
                (version, path)
                for path, (name, version) in available.items()
                if name == canonicalize_name(requirement.name)
                and requirement.specifier.contains(version, prereleases=True)
            ]
            if fitting:
                # A later round has more requirements to meet, so it can only have chosen a lower version.
                _, chosen = min(fitting)
                to_visit |= {(chosen, extra) for extra in (no_extra, *requirement.extras)} - visited
            else:
                requirement.marker = None
                missing.add(str(requirement))
    return {wheel for wheel, _ in visited}, missing


def _requirements_of(wheel: Path) -> list[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
        return [Requirement(line) for line in PathDistribution(metadata).requires or ()]
