"""Builds the archive: wheels, configuration, models, checksums, the installer and the unit."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from smr_edge.bundles.bundle import bundle_files, is_bundle
from smr_edge.config.controller import Config, write_config
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.files import replacing

BOX_SECRETS = Path("/var/lib/smr-edge/pki")
_HERE = Path(__file__).parent
_GLIBC_MINOR_VERSIONS = range(17, 29)  # glibc 2.28 is Debian 10


def _pip(*arguments: object) -> None:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise OperationError(f"pip {arguments[0]} failed:\n{done.stderr.strip()}")


def _add_wheels(folder: Path, source: Path, arch: str, python: str) -> str:
    wheels = folder / "wheels"
    _pip("wheel", "--no-deps", "--wheel-dir", wheels, source.absolute())
    (wheel,) = wheels.glob("*.whl")
    if not wheel.name.startswith("smr_edge-"):
        raise InputError(f"{source}: is not smr-edge")
    tags = [f"manylinux2014_{arch}", *(f"manylinux_2_{minor}_{arch}" for minor in _GLIBC_MINOR_VERSIONS)]
    options = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={tag}" for tag in tags)]
    if (source / "constraints.txt").is_file():
        options += [f"--constraint={source / 'constraints.txt'}"]
    _pip("download", *options, "--dest", wheels, wheel)
    _pip("download", *options, "--dest", folder / "tools", "pip")
    return wheel.name.split("-")[1]


def _add_config(folder: Path, config: Config) -> dict[Path, Path]:
    """Certificates, keys and passwords stay out. Returns where the box expects each of them."""
    secrets: dict[Path, Path] = {}
    bundles: dict[Path, str] = {}

    def moved(path: Path) -> str:
        if path == config.api.console:
            shutil.copyfile(path, folder / "console.yaml")
            return "console.yaml"
        if is_bundle(path):
            name = bundles.setdefault(path, f"models/{len(bundles) + 1}-{path.name}")
            (folder / name).mkdir(parents=True, exist_ok=True)
            for part, content in bundle_files(path).items():
                (folder / name / part).write_bytes(content)
            return name
        if secrets.setdefault(BOX_SECRETS / path.name, path) != path:
            raise InputError(f"{path}: another certificate or key has the same file name")
        return str(BOX_SECRETS / path.name)

    folder.mkdir()
    write_config(config, folder / "controller.yaml", moved)
    return secrets


def _as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.isdir() else 0o644
    return member


def build_archive(config: Config, source: Path, arch: str, python: str, out: Path) -> dict[Path, Path]:
    with tempfile.TemporaryDirectory() as scratch, replacing(out) as target:
        folder = Path(scratch)
        secrets = _add_config(folder / "config", config)
        release = {"version": _add_wheels(folder, source, arch, python), "arch": arch, "python": python}
        (folder / "release.json").write_text(json.dumps(release))
        for name in ("install.py", "smr-edge.service"):
            shutil.copyfile(_HERE / name, folder / name)
        sums = [
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(folder)}\n"
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        ]
        (folder / "SHA256SUMS").write_text("".join(sums), encoding="utf-8")
        with tarfile.open(target, "w:gz", compresslevel=1) as archive:  # the wheels are compressed already
            archive.add(folder, out.name.removesuffix(".tar.gz"), filter=_as_root)
    return secrets
