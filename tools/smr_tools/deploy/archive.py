"""Builds the archive: wheels, configuration, models, checksums, the installer and the unit."""

import json
import shutil
import tempfile
from pathlib import Path

from smr_edge.config.controller import Config
from smr_tools.deploy.config_copy import SECRETS_FOLDER, copy_config
from smr_tools.deploy.packing import SUFFIX, pack, write_sums
from smr_tools.deploy.wheels import TargetPlatform, add_wheels

BOX_SECRETS = Path("/var/lib/smr-edge", SECRETS_FOLDER)
_HERE = Path(__file__).parent


def build_archive(config: Config, source: Path, arch: str, python: str, out: Path) -> dict[Path, Path]:
    """Write the archive to `out`. Returns the secret files that it leaves out, by their place on the box."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        secrets = copy_config(config, folder / "config", BOX_SECRETS)
        version = add_wheels(folder, source, TargetPlatform(arch, python))
        release = {"version": version, "arch": arch, "python": python}
        (folder / "release.json").write_text(json.dumps(release))
        for name in ("install.py", "selftest.py", "smr-edge.service"):
            shutil.copyfile(_HERE / name, folder / name)
        write_sums(folder)
        pack(folder, out, out.name.removesuffix(SUFFIX))
    return secrets
