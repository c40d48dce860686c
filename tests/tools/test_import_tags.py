import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig
from smr_edge.config.splicing import rewritten

MODBUS = "name: Loop\nidentity: 70000\ndevices:\n  plc: {url: 'modbus://127.0.0.1:1'}  # cabinet 2\n"
OPCUA = MODBUS.replace("'modbus://127.0.0.1:1'", "'opc.tcp://127.0.0.1:1', namespace: 'urn:loop'")
HEADER = "name,address,type,unit,low,high\n"


@pytest.fixture
def plant_file(tmp_path):
    (tmp_path / "plant.yaml").write_text(MODBUS)
    return tmp_path / "plant.yaml"


@pytest.fixture
def take(smr, plant_file):
    def run(text, *options):
        plant_file.with_name("tags.csv").write_text(text)
        return smr("import-tags", plant_file.with_name("tags.csv"), plant_file, *options)

    return run


@pytest.fixture
def imported(take, plant_file):
    def run(text, *options):
        outcome = take(text, *options)
        assert outcome.status == 0, outcome.err
        return load_yaml(plant_file, PlantConfig)

    return run


def test_the_example_list_gives_a_plant_that_can_be_controlled(imported, request):
    plant = imported((request.config.rootpath / "examples/heat_pipe/tags.csv").read_text())
    assert (len(plant.channels), len(plant.setpoints)) == (12, 3)
    assert (plant.handshake.remote.table, plant.handshake.remote.offset) == ("input", 3)
    assert plant.devices["plc"].life_counter.offset == 2
    assert plant.setpoints[1].rate_per_s == 0.1 and plant.setpoints[2].discrete


def test_a_server_export_with_raw_ranges_and_every_tag_writable(imported):
    plant = imported(
        "Tag Name,Address,Data Type,Client Access,Scaling,Raw Low,Raw High,Scaled Low,Scaled High,Eng Units\n"
        '"Loop.TT-101","400011",Word,R/W,Linear,4000,20000,-50,150,"deg C"\n'
        '"10LAB01 Förderpumpe","000003",Boolean,R/W,,,,,,\n'
    )
    temperature, pump = plant.channels
    gain, bias = temperature.address.scaling()
    assert (gain * 4000 + bias, gain * 20000 + bias) == pytest.approx((-50, 150))
    assert (temperature.name, temperature.unit, temperature.address.offset) == ("Loop_TT_101", "degC", 10)
    assert (pump.name, pump.address.table, pump.address.offset) == ("tag_10LAB01_Forderpumpe", "coil", 2)
    assert not plant.setpoints


def test_a_european_sheet_with_a_title_sections_and_spares(take, plant_file):
    outcome = take(
        "Signal list;;;;;\n\nSymbol;Register;Format;Range;Gain;Cabinet\nDIGITAL;;;;;\n"
        "trip;30001.3;BOOL;;;A\nSpare;30002;INT;;;A\nlevel;30003;INT;-0,5 - 2,5;0,001;B\n"
    )
    assert "Cabinet" in outcome.out and "DIGITAL, Spare" in outcome.out
    trip, level = load_yaml(plant_file, PlantConfig).channels
    assert (trip.address.bit, level.low, level.high, level.address.scale) == (3, -0.5, 2.5, 0.001)


def test_node_ids_with_semicolons_and_a_first_row_without_a_number(imported, plant_file):
    plant_file.write_text(OPCUA)
    plant = imported("Name,NodeId,DataType,Range\ntrip,ns=3;s=Trip,Boolean,n/a\n1flow,ns=3;i=17,Float,0..9\n")
    assert [channel.address.node for channel in plant.channels] == ["s=Trip", "i=17"]


@pytest.mark.parametrize(
    ("address", "options", "table", "offset"),
    [
        ("40001", (), "holding", 0),
        ("365536", (), "input", 65535),
        ("4x0101", (), "holding", 100),
        ("10007", (), "discrete", 6),
        ("7", ("--numbering", "modicon"), "coil", 6),
        ("7", ("--numbering", "from-0"), "holding", 7),
        ("7", ("--numbering", "from-1"), "holding", 6),
        ("40001", ("--numbering", "from-0"), "holding", 40001),
        ("0x001F", ("--numbering", "from-0"), "holding", 31),
    ],
)
def test_addresses(imported, address, options, table, offset):
    (channel,) = imported(f"{HEADER}a,{address},BOOL,,0,1\n", *options).channels
    assert (channel.address.table, channel.address.offset) == (table, offset)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{HEADER}a,100,REAL,m,0,1\n", "line 2, a: the address 100 can be read in more than one way"),
        (f"{HEADER}a,40000,REAL,m,0,1\n", "--numbering"),
        (f"{HEADER}a,%MW100,REAL,m,0,1\n", "not a Modbus register"),
        (f"{HEADER}a,ns=2;s=A,REAL,m,0,1\n", "url of device plc is a Modbus one"),
        (f"{HEADER}a,40001,,m,0,1\n", "needs a data type"),
        (f"{HEADER}a,40001,STRING,m,0,1\n", "'STRING' is none of"),
        (f"{HEADER}a,40001,REAL,m,,\nb,40003,REAL,m,0,TBD\n", "line 3, b: high: 'TBD'"),
        (f"{HEADER}a,40001,REAL,m,5,1\n", "low 5 is not below high 1"),
        (f"{HEADER}a,40001,REAL,m,0,1e999\n", "finite"),
        (f'{HEADER}a,40001,REAL,m,0,"1,500"\n', "thousands"),
        (f"{HEADER}a-1,40001,REAL,m,0,1\na.1,40003,REAL,m,0,1\n", "a_1 is given twice, first on line 2"),
        (f"{HEADER}a,40001,REAL,m,0,1\nb,40002,REAL,m,0,1\n", "overlap"),
        ("name,address\na,30004.1\nb,30004.1\n", "b: shares its bit with a"),
        ("name,address,type\na,30004,BOOL\nb,30004.2,BOOL\n", "b: shares its bit with a"),
        ("name,address,type,range,role\na,40001,REAL,0..1,setpoint\n", "rate_per_s"),
        ("name,address,type,range,offset\na,40001,REAL,0..1,-40\n", "--column bias=offset"),
        ("name,address,type,range,scaling\na,40001,INT,0..1,Square Root\n", "Square Root"),
        ("name,address,type,role\na,40001,UDINT,identity\n", "handshake.remote"),
        ("Kennzeichen,address\na,40001\n", "--column name=HEADING"),
        (HEADER + "a,40001,REAL,m,0,1\n" * 5001, "more than 5,000 rows"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_list_is_refused_and_changes_nothing(take, plant_file, text, words):
    outcome = take(text)
    assert outcome.status == 2 and words in outcome.err
    assert plant_file.read_text() == MODBUS


def test_addresses_that_were_saved_as_decimal_numbers(imported):
    whole, bit = imported("name;address;type;range\na;40001,0;INT;0..9\nb;40002,0;BOOL;\n").channels
    assert [(point.address.offset, point.address.bit) for point in (whole, bit)] == [(0, None), (1, 0)]


def test_a_column_can_be_named(imported):
    options = ("--column", "name=Kennzeichen", "--column", "bias=offset")
    (channel,) = imported("Kennzeichen,address,type,range,Offset\na,40001,INT,0..9,-40\n", *options).channels
    assert (channel.name, channel.address.bias) == ("a", -40)


def test_text_stays_text(imported):
    words = "no: [a] #b &c *d {e} '°'"
    (channel,) = imported(f'name,address,type,unit,comment\non,40001,BOOL,1e3,"{words}"\n').channels
    assert (channel.name, channel.unit, channel.description) == ("on", "1e3", words)


def test_a_second_import_keeps_every_edit(take, plant_file):
    take(f"{HEADER}a,30001,REAL,m,0,5\n")
    edited = plant_file.read_text().replace("high: 5", "high: 4  # geändert\n    noise: 0.1")
    edited += "  - {name: mine, unit: m, low: 0, high: 1, address: {offset: 50}}\n# the end\n"
    plant_file.write_text(edited, newline="\r\n")
    plant_file.chmod(0o600)
    revised = f"{HEADER}a,40011,REAL,m,0,5\nb,40003,REAL,m,0,5\n"

    outcome = take(revised)
    assert outcome.status == 1 and "a: high is 4 in the file, 5 in the list" in outcome.out
    merged = plant_file.read_text()
    assert [line for line in merged.splitlines() if line in edited.splitlines()][:12] == edited.splitlines()[
        :12
    ]
    assert [channel.name for channel in load_yaml(plant_file, PlantConfig).channels] == ["a", "mine", "b"]

    assert take(revised, "--update").status == 0
    updated = merged.replace("high: 4", "high: 5").replace("input, offset: 0", "holding, offset: 10")
    assert plant_file.read_bytes() == updated.replace("\n", "\r\n").encode()
    assert plant_file.stat().st_mode & 0o777 == 0o600
    assert take(revised).status == 0


def test_a_shared_anchor_is_not_changed_for_both(take, plant_file):
    point = "  - {{name: {}, unit: m, low: 0, high: {}, address: {{offset: {}}}}}\n"
    text = f"{MODBUS}channels:\n{point.format('a', '&top 4', 0)}{point.format('b', '*top', 2)}"
    plant_file.write_text(text)
    outcome = take(f"{HEADER}a,40001,REAL,m,0,5\n", "--update")
    assert outcome.status == 2 and "anchors" in outcome.err
    assert plant_file.read_text() == text


KEYS = st.sampled_from("abcd")
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.floats(-1e-7, 1e20) | st.text("é #:,'x", max_size=4),
    lambda inner: (
        st.dictionaries(KEYS, inner, max_size=3) | st.lists(st.dictionaries(KEYS, inner), max_size=2)
    ),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(KEYS, VALUES, min_size=1)


def grown(old, more):
    if isinstance(old, dict) and isinstance(more, dict):
        return old | {key: grown(old.get(key), value) for key, value in more.items()}
    if isinstance(old, list) and isinstance(more, list):
        return old + more
    return old if isinstance(old, dict | list) else more


@given(DOCUMENTS, DOCUMENTS, st.sampled_from([True, False, None]))
def test_any_layout_takes_any_addition(old, more, flow):
    text = f"# first\n{yaml.safe_dump(old, default_flow_style=flow, allow_unicode=True)}# last"
    result = rewritten(text, grown(old, more))
    assert yaml.safe_load(result) == grown(old, more)
    assert result.startswith("# first\n") and result.endswith("# last\n")
