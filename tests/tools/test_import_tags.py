import pytest

from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig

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


def test_a_shared_anchor_is_not_changed_for_both(imported, plant_file):
    point = "  - {{name: {}, unit: m, low: 0, high: {}, address: {{offset: {}}}}}\n"
    plant_file.write_text(
        f"{MODBUS}channels:\n{point.format('a', '&top 4', 0)}{point.format('b', '*top', 2)}"
    )
    plant = imported(f"{HEADER}a,40001,REAL,m,0,5\n", "--update")
    assert [channel.high for channel in plant.channels] == [5, 4]


def test_a_windows_file_keeps_its_signs(smr, plant_file):
    tags = plant_file.with_name("tags.csv")
    tags.write_text("Tag;Comment;Register;Type;Unit;Range\nT1;Öl, 20 °C;30001;REAL;°C;0..9\n", "cp1252")
    assert smr("import-tags", tags, plant_file).status == 0
    (channel,) = load_yaml(plant_file, PlantConfig).channels
    assert (channel.description, channel.unit) == ("Öl, 20 °C", "degC")


@pytest.mark.parametrize(
    "name",
    ["Unit 2|Pump 1|Speed", "Two  spaces", "No\u00a0break", "a;b;c", '"DB 1"."x"', "A[3] #1: b?", "%MW1"],
)
def test_a_node_id_arrives_to_the_character(imported, plant_file, name):
    plant_file.write_text(OPCUA)
    plant = imported(f"Tag No.,OPC Node,Low,High\na,ns=2;s={name},0,9\nb,ns=2;s={name}2,0,9\n")
    assert [channel.address.node for channel in plant.channels] == [f"s={name}", f"s={name}2"]


def test_every_key_of_a_node_address_is_kept(imported, plant_file):
    plant_file.write_text(OPCUA)
    flag, element, standard = imported(
        "name,node,type,bit,index,member,range,unit,device unit,scale\n"
        "flag,ns=2;s=Status,DWORD,20,,,,,,\n"
        "element,ns=2;s=Pumps,INT,,0,Motor.Oil  Temp,0..99,°C,°F,0.1\n"
        "standard,ns=0;i=2267,Byte,,,,0..255,,,\n"
    ).channels
    assert (flag.address.bit, flag.address.type, flag.discrete) == (20, "bool", True)
    assert element.address.model_dump(exclude_unset=True) == {
        "node": "s=Pumps",
        "index": 0,
        "member": "Motor.Oil  Temp",
        "type": "int16",
        "scale": 0.1,
        "unit": "degF",
    }
    assert standard.address.node == "nsu=http://opcfoundation.org/UA/;i=2267"


def test_a_handshake_point_keeps_its_scaling(imported):
    plant = imported(
        "name,address,type,role,scale\na,30001,BOOL,,\nlife,30002,UINT,life counter,2\n",
    )
    assert plant.devices["plc"].life_counter.scale == 2


def test_an_update_keeps_a_bit_that_only_the_file_has(imported, plant_file):
    imported("name,address,type\na,30004:2,BOOL\n")
    (channel,) = imported("name,address,type\na,30005,BOOL\n", "--update").channels
    assert (channel.address.offset, channel.address.bit) == (4, 2)


def test_the_address_for_the_other_protocol_is_named(take, plant_file):
    plant_file.write_text(OPCUA)
    outcome = take("name,node,address,order,range\na,s=A,40001,CDAB,0..1\n")
    assert outcome.status == 0 and "does not speak: address, order" in outcome.out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *(
            (f"name,Logical Address,type\na,{address},Bool\n", "address in the PLC's memory")
            for address in ("%I0.1", "%MW100", "DB1.DBX4.0", "MW20", "N7:0/3")
        ),
        ("name,node,range,offset\na,s=A,0..1,-40\n", "--column bias=offset"),
        ("name,node,range,order\na,s=A,0..1,CDAB\n", "has no order"),
        ("Index,name,node,range\n1,a,s=A,0..1\n2,b,s=B,0..1\n", "if it numbers the rows"),
        ("name,node,range,type,bit\na,s=A,0..400,INT,0\n", "one bit cannot hold"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_list_of_nodes_is_refused(take, plant_file, text, words):
    plant_file.write_text(OPCUA)
    outcome = take(text)
    assert outcome.status == 2 and words in outcome.err


def test_a_gain_that_may_divide_is_asked_about(take, imported):
    for cells, words in (("100,10,12", "one raw step is wider"), ("10,0,900", "others divide")):
        outcome = take(f"name,address,type,Gain,min,max\na,40001,U16,{cells}\n")
        assert outcome.status == 2 and words in outcome.err and "divisor=Gain" in outcome.err
    text = "name,address,type,Gain,min,max\na,40001,U16,10,0,900\n"
    assert imported(text, "--column", "divisor=Gain").channels[0].address.scale == 0.1
    assert imported(text, "--column", "scale=Gain", "--update").channels[0].address.scale == 10


def test_another_programs_roles_offsets_and_types(take, plant_file):
    outcome = take(
        "name,address,type,offset,role,range\na,40011,floatsw,0,value,0..9\nb,40013,int16le,0,level,0..9\n"
    )
    assert outcome.status == 0 and "offset, role" in outcome.out
    addresses = [channel.address for channel in load_yaml(plant_file, PlantConfig).channels]
    assert [(a.offset, a.type, a.order) for a in addresses] == [
        (10, "float32", "CDAB"),
        (12, "int16", "DCBA"),
    ]


def test_a_misspelt_role_is_refused_unless_the_column_is_set_aside(take):
    text = "name,address,type,role\na,40001,BOOL,setpiont\n"
    assert "'setpiont' is none of" in take(text).err
    assert take(text, "--column", "role=").status == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "Marke,Ort,Von,Bis\na,40001,0,1\n",
            ["name=HEADING", "address=HEADING", "'Marke', 'Ort', 'Von', 'Bis'"],
        ),
        ("name,address,Art,Von,Bis\na,40001,INT,0,1\n", ["needs a data type", "'Art', 'Von', 'Bis'"]),
    ],
)
def test_all_unknown_headings_are_named_at_once(take, text, words):
    error = take(text).err
    assert [word for word in words if word not in error] == []


@pytest.mark.parametrize("text", ['{"points": [{"name": "a", "node": "s=A"}]}', "<tags>\n<tag/>\n</tags>\n"])
def test_a_nested_export_is_told_to_be_a_table(take, text):
    outcome = take(text)
    assert outcome.status == 2 and "a table is needed" in outcome.err and "--column" not in outcome.err
