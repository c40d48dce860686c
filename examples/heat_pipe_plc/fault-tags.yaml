# The registers through which `smr hil --tags` injects faults. docs/rig.md lists the keys.
tags:
  dryout: {offset: 110, type: uint16, scale: 0.001}
faults:
  heat_pipe_dryout: dryout  # this tag takes the fault's severity
