"""Builds the archive: wheels, configuration, models, checksums, the installer and the unit."""

import hashlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from smr_edge.bundles.bundle import bundle_files, is_bundle
from smr_edge.config.controller import Config, write_config
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_tools.deploy.wheels import Target, add_wheels

BOX_SECRETS = Path("/var/lib/smr-edge/pki")
_HERE = Path(__file__).parent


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
    """Write the archive to `out`. Returns the secret files that it leaves out, by their place on the box."""
    with tempfile.TemporaryDirectory() as scratch, replacing(out) as target:
        folder = Path(scratch)
        secrets = _add_config(folder / "config", config)
        version = add_wheels(folder, source, Target(arch, python))
        release = {"version": version, "arch": arch, "python": python}
        (folder / "release.json").write_text(json.dumps(release))
        for name in ("install.py", "selftest.py", "smr-edge.service"):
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
