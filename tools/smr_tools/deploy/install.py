"""Installs, upgrades or rolls back smr-edge on a box, with no network. It needs only Python."""

import argparse
import hashlib
import json
import os
import platform
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNIT = "smr-edge.service"
SUMS = "SHA256SUMS"
SIGNATURE = "signature.json"


def listed_sums(folder: Path) -> dict[str, str]:
    """The SHA-256 that the archive states for each of its files, by name."""
    lines = (folder / SUMS).read_text(encoding="utf-8").splitlines()
    return {name: digest for digest, name in (line.split("  ", 1) for line in lines)}


def altered(folder: Path, prefix: str = "") -> list[str]:
    """The listed files under `prefix` that are missing or do not match their checksum."""
    sums = {name: digest for name, digest in listed_sums(folder).items() if name.startswith(prefix)}
    return [name for name, digest in sums.items() if sha256(folder / name) != digest]


def sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:  # a backup's journal may be larger than the memory
        return hashlib.file_digest(file, "sha256").hexdigest()


class Installation:
    """The installed releases under one root folder, which is / on a real box."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.home = self.root / "opt/smr-edge"
        self.state = self.root / "var/lib/smr-edge"
        self.current, self.previous = self.home / "current", self.home / "previous"

    def install(self, config: str | None) -> None:
        """Check this archive, install it as a new release, and switch to it. `config` is keep or replace."""
        if damaged := altered(HERE):
            sys.exit(f"{damaged[0]} does not match its checksum; nothing was changed")
        if self._trusts_keys() and not (HERE / SIGNATURE).exists():
            sys.exit("this box has trusted keys, and the archive is not signed; nothing was changed")
        built = json.loads((HERE / "release.json").read_text(encoding="utf-8"))
        here = {"arch": platform.machine(), "python": "{}.{}".format(*sys.version_info)}
        for key, value in here.items():
            if built[key] != value:
                sys.exit(f"this archive is for {key} {built[key]}, but the box has {value}")
        if config is None and self.current.exists() and (edited := altered(self.current, "config/")):
            sys.exit(
                f"{self.current / edited[0]} was edited on this box: pass --config keep or --config replace"
            )
        if config == "keep" and not self.current.exists():
            sys.exit("nothing is installed yet, so there is no configuration to keep")

        numbers = [int(path.name.partition("-")[0]) for path in self.home.glob("releases/[0-9]*")]
        release = self.home / "releases" / f"{max(numbers, default=0) + 1}-{built['version']}"
        try:
            self._fill(release, self.current if config == "keep" else HERE)
        except BaseException:
            shutil.rmtree(release, ignore_errors=True)
            raise
        self._switch_to(release)
        # Older releases give up their libraries, which are large, and keep their configuration.
        for libraries in self.home.glob("releases/*/lib"):
            if libraries.parent not in (self.current.resolve(), self.previous.resolve()):
                shutil.rmtree(libraries)

    def _fill(self, release: Path, config_source: Path) -> None:
        """Put the configuration, libraries, launcher and unit in a release's folder, and try them."""
        shutil.copytree(config_source / "config", release / "config")
        for name in (SUMS, "install.py"):
            shutil.copy(HERE / name, release)
        _pip_install(release / "lib")
        if self._trusts_keys():
            _check_with(release, "-m", "smr_tools", "verify", HERE, "--state-dir", self.state)
            self._check_bundles(release)
        period_s = _check_configuration(release)
        _check_with(release, HERE / "selftest.py")  # a missing library may show only once a link is opened
        launcher = release / "bin/smr"
        launcher.parent.mkdir()
        launcher.write_text(
            "#!/bin/sh\n"
            f"export PYTHONPATH={shlex.quote(str(release / 'lib'))}\n"
            f'export SMR_STATE_DIR="${{SMR_STATE_DIR:-{self.state}}}"\n'
            f'exec {shlex.quote(sys.executable)} -S -P -m smr_tools "$@"\n'
        )
        launcher.chmod(0o755)
        unit = (HERE / UNIT).read_text(encoding="utf-8")
        watchdog_s = round(5 + 4 * period_s)  # four missed cycles, and five seconds for a busy box
        for key, value in {"HOME": self.home, "STATE": self.state, "WATCHDOG_S": watchdog_s}.items():
            unit = unit.replace(f"@{key}@", str(value))
        (release / UNIT).write_text(unit, encoding="utf-8")

    def _trusts_keys(self) -> bool:
        return any(self.state.glob("trusted-keys/*"))

    def _check_bundles(self, release: Path) -> None:
        """Stop here if the release would refuse one of its bundles at the start, or cannot check them."""
        if not (release / "lib/smr_tools/deploy/next_start.py").exists():
            sys.exit(
                f"this box has trusted keys, and {release.name} checks no signatures; nothing was changed"
            )
        _check_with(release, "-m", "smr_tools.deploy.next_start", release / "config", self.state)

    def roll_back(self) -> None:
        """Switch to the release before the current one, if it can read the journal."""
        if not self.previous.exists():
            sys.exit("there is no earlier release to return to")
        journal = self.state / "journal.sqlite"
        if journal.exists() and _journal_format(self.previous) < _stated_format(journal):
            sys.exit(
                f"{self.previous.resolve().name} cannot read the journal's format, and would not start; "
                "nothing was changed.\nHand over with `smr authority advisory`, stop the service, move "
                f"{journal}* to another folder, and roll back again"
            )
        if self._trusts_keys():
            self._check_bundles(self.previous.resolve())
        self._switch_to(self.previous.resolve())

    def _switch_to(self, release: Path) -> None:
        """Make a release the current one; on a real box, also restart the service."""
        os.sync()  # a power cut must not leave the link pointing at files that never reached the disk
        if self.current.exists():
            _link(self.previous, self.current.resolve())
        _link(self.current, release)
        _link(self.root / "usr/local/bin/smr", self.current / "bin/smr")
        for path, text in {
            f"etc/systemd/system/{UNIT}": (release / UNIT).read_text(encoding="utf-8"),
            "etc/sysusers.d/smr-edge.conf": 'u smr-edge - "smr-edge reactor supervisor"\n',
        }.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text, encoding="utf-8")
        print(f"{release.name} is now current. The state in {self.state} is untouched.")
        if self.root == Path("/"):
            subprocess.run(["systemd-sysusers", "smr-edge.conf"], check=True)
            for arguments in (["daemon-reload"], ["enable", UNIT]):
                subprocess.run(["systemctl", *arguments], check=True)
            if subprocess.run(["systemctl", "restart", UNIT]).returncode:
                way_back = "; --rollback returns to the release before" if self.previous.exists() else ""
                sys.exit(f"the service has not started; `journalctl -u smr-edge` says why{way_back}")


def _link(link: Path, target: Path) -> None:
    """Create or replace a symbolic link in one step."""
    link.parent.mkdir(parents=True, exist_ok=True)
    fresh = link.with_name(f".{link.name}.new")
    fresh.unlink(missing_ok=True)
    fresh.symlink_to(target)
    fresh.replace(link)


def _pip_install(folder: Path) -> None:
    """Run pip from its own wheel, since a small box often has neither pip nor venv."""
    pip = next(HERE.glob("tools/pip-*.whl")) / "pip"
    wheels = [HERE / name for name in listed_sums(HERE) if name.startswith("wheels/")]
    options = ["--isolated", "--quiet", "--no-index", "--no-deps", "--compile", "--root-user-action=ignore"]
    command = [
        sys.executable,
        "-IS",
        pip,
        "install",
        *options,
        "--disable-pip-version-check",
        "--target",
        folder,
    ]
    subprocess.run([*map(str, command), *wheels], check=True)


def _check_configuration(release: Path) -> float:
    """Build the controller once with the new code, before anything is switched."""
    sys.path.insert(0, str(release / "lib"))
    from smr_edge.config.controller import load_config
    from smr_edge.controller.controller import Controller
    from smr_edge.core.errors import InputError

    try:
        return Controller(load_config(release / "config")).config.period_s
    except InputError as error:
        sys.exit(f"{error}\nnothing was changed")


def _run_with(release: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Run Python with a release's libraries and no others, as its launcher does."""
    command = [sys.executable, "-S", "-P", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(release / "lib")}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def _check_with(release: Path, *arguments: object) -> None:
    """Run a check with a release's libraries, and stop with its message if it fails."""
    done = _run_with(release, *arguments)
    if done.returncode:
        sys.exit(f"{done.stderr.strip()}\nnothing was changed")


def _journal_format(release: Path) -> int:
    done = _run_with(release, "-c", "from smr_edge.journal import schema; print(schema.FORMAT_VERSION)")
    done.check_returncode()
    return int(done.stdout)


def _stated_format(journal: Path) -> int:
    """The journal's format version; 0 if the file is damaged, since every release then starts a new one."""
    try:
        with closing(sqlite3.connect(f"{journal.as_uri()}?mode=ro", uri=True)) as database:
            return int(database.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.Error:
        return 0


def main() -> None:
    """Install the archive that this file is in, or roll back, as the command line says."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollback", action="store_true", help="return to the release before this one")
    parser.add_argument("--config", choices=["keep", "replace"], help="the box's configuration and models")
    parser.add_argument("--root", type=Path, default=Path("/"), help="install under here, and start nothing")
    arguments = parser.parse_args()
    os.umask(0o022)
    try:
        if arguments.rollback:
            Installation(arguments.root).roll_back()
        else:
            Installation(arguments.root).install(arguments.config)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
