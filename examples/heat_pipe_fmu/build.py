"""`python build.py DIR` writes the heat-pipe example into a new folder, with an FMU in place of the class."""

import shutil
import sys
from pathlib import Path

from pythonfmu import FmuBuilder

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parent / "heat_pipe"
FMU_KEYS = """fmu: heat_pipe.fmu
variables:
  "stuck:drums": stuck.drums
  "stuck:blower": stuck.blower"""


def build(folder):
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    sys.path.append(str(EXAMPLE))  # pythonfmu imports the model to list its variables
    FmuBuilder.build_FMU(HERE / "heat_pipe_slave.py", folder / "heat_pipe.fmu", [EXAMPLE / "reactor.py"])
    model = folder / "model.yaml"
    model.write_text(model.read_text().replace("python: reactor.py:Reactor", FMU_KEYS))


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit(__doc__)
    build(Path(sys.argv[1]))
