"""The physics, in kg, kJ, kW, MPa and degrees Celsius unless a name says otherwise."""
