"""Two controllers on one kiln, stepped in turn, with a link between them that can be cut."""

import json
import math

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Handshake
from smr_edge.core.peer import PeerInput, peer_input_from
from smr_edge.journal.cycles import to_json
from support.kiln import Kiln

UNREPORTED_BEATS = 3
SILENT_SCANS = 4  # then a peer is lost


def saved(controller):
    return json.loads(json.dumps(controller.snapshot()))


class Box:
    def __init__(self, controller, clock_s):
        self.controller, self.clock_s = controller, clock_s  # each box has a time of its own
        self.silent_scans, self.inbox, self.last = 0, None, None
        self.events = []

    @property
    def active_alarms(self):
        return [alarm.name for alarm in self.last.alarms if alarm.active]

    def news(self, address):
        report, self.inbox = self.inbox, None
        self.silent_scans = 0 if report else self.silent_scans + 1
        lost = self.silent_scans > SILENT_SCANS
        news = peer_input_from(json.loads(to_json(PeerInput(address, lost, report))))
        return news, (Fact("peer_lost", "peer", "silent"),) * lost


class Pair:
    """Both boxes read before either writes, which is the order that makes them collide."""

    def __init__(self, config, kiln=None):
        self.config, self.kiln = config, kiln or Kiln()
        self.boxes, self.states = {}, {}
        self.partitioned, self.blind = False, set()
        self.facts = {1: (), 2: ()}
        self.writes = []  # time, box and command

    def start(self, box_id, state=None, config=None, authority="autonomous"):
        self.kill(box_id)
        controller = Controller(config or self.config, authority, box_id)
        if state:
            controller.restart(state, unsaved_s=1)
        self.boxes[box_id] = Box(controller, 5000.0 * (box_id - 1))
        return self.boxes[box_id]

    def kill(self, box_id):
        if box := self.boxes.pop(box_id, None):
            self.states[box_id] = saved(box.controller)

    def scan(self, box_id=None, *requests):
        for each, box in self.boxes.items():
            frame = self.kiln.frame()
            frame.time_s += box.clock_s
            if each in self.blind:
                frame.readbacks, frame.handshake = (math.nan,) * 2, Handshake()
            news, facts = box.news(f"box{3 - each}")
            inputs = Inputs(requests if each == box_id else (), facts + self.facts[each], peer=news)
            box.last = box.controller.step(frame, inputs)
            box.events += box.last.events
        for each, box in self.boxes.items():
            if box.last.command and each not in self.blind:
                self.write(each, box.last)
            if (other := self.boxes.get(3 - each)) and not self.partitioned:
                other.inbox = box.controller.pair.report(box.last.time_s, UNREPORTED_BEATS)
        self.kiln.advance()

    def write(self, box_id, decision):
        self.writes.append((self.kiln.time_s, box_id, decision.command))
        self.kiln.apply(decision.command)

    def run(self, duration_s):
        for _ in range(round(duration_s / 0.5)):
            self.scan()

    def ask(self, box_id, *fields, **named):
        self.scan(box_id, Request(*fields, **named))
        return self.boxes[box_id].last.replies[0]

    @property
    def roles(self):
        return {box_id: box.last.pair.role for box_id, box in self.boxes.items()}

    def setpoint_writes(self, box_id):
        return [
            (at_s, command.setpoints)
            for at_s, by, command in self.writes
            if by == box_id and command.setpoints
        ]


def running_pair(config, kiln=None):
    """Box 1 is in control, and box 2 follows it."""
    pair = Pair(config, kiln)
    pair.start(1)
    pair.start(2)
    pair.run(5)
    assert pair.roles == {1: "active", 2: "standby"}
    return pair
