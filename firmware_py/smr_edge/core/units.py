"""Linear conversions between the units that plants report in."""

_ATMOSPHERE_PA = 101_325.0
_PSI_PA = 6_894.757293168
_POUND_KG = 0.45359237

# For each quantity: unit -> (gain, bias), such that gain * value + bias is in the quantity's first unit.
_QUANTITIES: dict[str, dict[str, tuple[float, float]]] = {
    "temperature": {"K": (1, 0), "degC": (1, 273.15), "degF": (5 / 9, 459.67 * 5 / 9)},
    "temperature difference": {"K": (1, 0), "delta_degC": (1, 0), "delta_degF": (5 / 9, 0)},
    "pressure": {
        "Pa": (1, 0),
        "kPa": (1e3, 0),
        "MPa": (1e6, 0),
        "mbar": (1e2, 0),
        "bar": (1e5, 0),
        "psi": (_PSI_PA, 0),
        "kPag": (1e3, _ATMOSPHERE_PA),
        "MPag": (1e6, _ATMOSPHERE_PA),
        "barg": (1e5, _ATMOSPHERE_PA),
        "psig": (_PSI_PA, _ATMOSPHERE_PA),
    },
    "mass flow": {
        "kg/s": (1, 0),
        "kg/h": (1 / 3600, 0),
        "t/h": (1 / 3.6, 0),
        "lb/s": (_POUND_KG, 0),
        "lb/h": (_POUND_KG / 3600, 0),
    },
    "volume flow": {
        "m3/s": (1, 0),
        "m3/h": (1 / 3600, 0),
        "L/s": (1e-3, 0),
        "L/min": (1e-3 / 60, 0),
        "gpm": (3.785411784e-3 / 60, 0),
    },
    "power": {"W": (1, 0), "kW": (1e3, 0), "MW": (1e6, 0), "GW": (1e9, 0)},
    "length": {"m": (1, 0), "cm": (1e-2, 0), "mm": (1e-3, 0), "in": (0.0254, 0), "ft": (0.3048, 0)},
    "time": {"s": (1, 0), "ms": (1e-3, 0), "min": (60, 0), "h": (3600, 0)},
    "frequency": {"Hz": (1, 0), "rpm": (1 / 60, 0)},
    "ratio": {"1": (1, 0), "%": (1e-2, 0), "pcm": (1e-5, 0), "ppm": (1e-6, 0)},
}
_SPELLINGS = {"°C": "degC", "C": "degC", "°F": "degF", "F": "degF", "psia": "psi", "bara": "bar"}
_SPELLINGS |= {"kWe": "kW", "MWe": "MW", "GWe": "GW"}


def conversion(source: str, target: str) -> tuple[float, float]:
    """The gain and bias that turn a value in `source` into one in `target`, or a ValueError."""
    old, new = _SPELLINGS.get(source, source), _SPELLINGS.get(target, target)
    if old == new:
        return 1.0, 0.0
    for units in _QUANTITIES.values():
        if old in units and new in units:
            (old_gain, old_bias), (new_gain, new_bias) = units[old], units[new]
            return old_gain / new_gain, (old_bias - new_bias) / new_gain
    known = [unit for units in _QUANTITIES.values() if new in units for unit in units if unit != new]
    advice = f"use one of {', '.join(known)}" if known else "use scale and bias"
    raise ValueError(f"cannot convert {source} to {target}; {advice}")
