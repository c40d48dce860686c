"""The reference plant's own faults, in the order in which its compiled physics numbers them."""

ACCIDENTS = (
    "coolant_leak",
    "loss_of_flow",
    "loss_of_feedwater",
    "steam_line_break",
    "tube_rupture",
    "rod_withdrawal",
    "rod_drop",
    "turbine_trip",
)
SLOW_FAULTS = ("fouling", "room_steam_leak")
ACTUATOR_FAULTS = ("actuator_stuck", "actuator_slow")
KINDS = ACCIDENTS + SLOW_FAULTS + ACTUATOR_FAULTS

ACTUATORS = (
    "control_bank",
    "feedwater_valve",
    "turbine_valve",
    "bypass_valve",
    "pressurizer_heater",
    "spray_valve",
    "charging_pump",
    "letdown_valve",
)
