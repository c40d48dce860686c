"""What tag lists call things. Letter case, spaces and punctuation do not count."""

import re


def folded(text: str) -> str:
    """The text in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", text).casefold()


def _by_spelling(meanings: dict[str, str]) -> dict[str, str]:
    """Turn each meaning with its other spellings into a table from spelling to meaning."""
    return {
        folded(word): meaning for meaning, words in meanings.items() for word in (meaning, *words.split())
    }


# The earlier spelling wins where a list has two.
COLUMNS = {
    "name": (
        "name tagname tag tagno tagnumber tagid symbol "
        "pointname point variable variablename signal signalname"
    ),
    "description": "description desc comment service remark",
    "role": "role",
    "address": "address modbusaddress register modbusregister registeraddress addr logicaladdress",
    "node": "node nodeid opcuanode opcuanodeid opcnode opcnodeid uanodeid opcitem opcitempath itemid",
    "table": "table registertype",
    "offset": "offset",
    "bit": "bit bitno bitnumber bitindex bitposition bitoffset",
    "index": "arrayindex arrayelement index",
    "member": "member structmember structuremember",
    "type": "datatype type format",
    "order": "order byteorder wordorder",
    "device": "device",
    "unit": "unit units engunit engunits engineeringunit engineeringunits eu uom",
    "device_unit": "deviceunit rawunit rawunits",
    "range": "range",
    "low": "low rangelow rangemin scaledlow englow engmin eumin mineu eulow lrv min minimum",
    "high": "high rangehigh rangemax scaledhigh enghigh engmax eumax maxeu euhigh urv max maximum",
    "raw_low": "rawlow rawmin minraw",
    "raw_high": "rawhigh rawmax maxraw",
    "scaling": "scaling",
    "negate": "negate negatevalue",
    "scale": "scale scalefactor gain multiplier factor",
    "divisor": "divisor divider",
    "bias": "bias",
    "noise": "noise",
    "uncertainty": "uncertainty",
    "discrete": "discrete",
    "rate_per_s": "ratepers",
    "increase": "increase",
    "readback": "readback",
}
TYPES = _by_spelling(
    {
        "bool": "boolean bit digital ebool",
        "int16": "int short s16 i16",
        "uint16": "uint word ushort u16",
        "int32": "dint long s32 i32",
        "uint32": "udint dword ulong u32",
        "float32": "real float single f32",
        "float64": "lreal double f64",
    }
)
# Types that the plant file has no name for. An OPC UA server states a node's type itself.
NODE_ONLY_TYPES = ("default", "byte", "sbyte", "sint", "usint", "int64", "uint64", "lint", "ulint", "lword")
# The end of a type such as int32sw: big-endian, little-endian, or big-endian with swapped words.
ORDER_SUFFIXES = {"be": "ABCD", "le": "DCBA", "sw": "CDAB"}
TABLES = _by_spelling(
    {
        "holding": "holdingregister holdingregisters hr 4x",
        "input": "inputregister inputregisters ir 3x",
        "coil": "coils 0x",
        "discrete": "discreteinput discreteinputs di 1x",
    }
)
HANDSHAKE = ("identity", "remote", "controller_id", "heartbeat", "clock")
ROLES = _by_spelling(
    {"channel": "measurement pv", "setpoint": "sp", "skip": "ignore spare", "life_counter": ""}
    | dict.fromkeys(HANDSHAKE, "")
)
ORDERS = _by_spelling(dict.fromkeys(("ABCD", "CDAB", "BADC", "DCBA"), ""))
INCREASES = _by_spelling(dict.fromkeys(("up", "down", "none"), ""))
SWITCHES = _by_spelling({"yes": "y true 1 x", "no": "n false 0"})
SCALINGS = _by_spelling({"linear": "", "none": ""})
BLANKS = ("", "-", "--", "–", "—", "n/a", "na", "null")
_UNITS = {
    **dict.fromkeys(("°c", "ºc", "℃", "degc", "deg.c"), "degC"),
    **dict.fromkeys(("°f", "ºf", "℉", "degf", "deg.f"), "degF"),
    "bar(g)": "barg",
    "bar(a)": "bar",
    "m³/h": "m3/h",
    "m³/s": "m3/s",
    "l/s": "L/s",
    "l/min": "L/min",
}


def unit_of(spelling: str) -> str:
    """The plant file's name for a unit. One that is not known here stays as it is."""
    return _UNITS.get(spelling.replace(" ", "").casefold(), spelling)
