"""The demo's controller: `smr run` with the fault panel. Its arguments are CONFIG STATE_DIR SPEED."""

import sys
from pathlib import Path

import uvloop

from smr_edge import app
from smr_edge.config.controller import load_config
from smr_tools.fault_panel.routes import panel_routes

if __name__ == "__main__":
    config, state_dir, speed = load_config(Path(sys.argv[1])), Path(sys.argv[2]), float(sys.argv[3])
    uvloop.run(app.run(config, None, state_dir, speed, panel_routes(state_dir)))
