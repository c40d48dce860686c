"""What each request does, and when it is refused."""

from smr_edge.core.decision import Event, Reply, Request
from smr_edge.supervision.pilot import Pilot
from smr_edge.supervision.supervisor import Supervisor


def handle(supervisor: Supervisor, request: Request, time_s: float, events: list[Event]) -> Reply:
    memory = supervisor.memory
    sender = request.sender or "an operator"
    match request.action:
        case "target" if memory.phase == "shutdown":
            return Reply(False, f"a shutdown is latched ({memory.reason}); reset it first")
        case "target" | "block" | "unblock" if supervisor.pilot is None:
            return Reply(False, "no graph is configured")
        case "target" if supervisor.pilot:
            return _set_target(supervisor.pilot, request)
        case "block" | "unblock" if supervisor.pilot:
            return _block(supervisor.pilot, request, sender)
        case "hold":
            memory.held_by = sender
            return Reply(True, "holding until resumed")
        case "resume" if memory.held_by is None:
            return Reply(False, "no hold was requested; one that an alarm caused ends with that alarm")
        case "resume":
            memory.held_by = None
            return Reply(True, "the requested hold is lifted")
        case "shutdown":
            memory.pending.append(["shutdown_requested", "plant", f"requested by {sender}"])
            return Reply(True, "shutting down; a reset is needed afterwards")
        case "reset":
            return _reset(supervisor, events)
        case "acknowledge" | "shelve":
            return _mark_alarm(supervisor, request, time_s)
    return Reply(False, f"there is no action named {request.action!r}")


def _set_target(pilot: Pilot, request: Request) -> Reply:
    if request.subject not in pilot.atlas.points:
        known = ", ".join(pilot.atlas.points)
        return Reply(False, f"there is no operating point named {request.subject!r}; choose from {known}")
    pilot.set_target(request.subject, request.mode)
    return Reply(True, f"the target is {request.subject}, in {pilot.memory.mode} mode")


def _block(pilot: Pilot, request: Request, sender: str) -> Reply:
    edge = request.subject
    if edge not in pilot.atlas.legs:
        return Reply(False, f"there is no edge named {edge!r}")
    blocks = pilot.navigator.blocks
    if request.action == "block":
        pilot.set_blocks("operator", blocks["operator"] | {edge: f"blocked by {sender}"})
        return Reply(True, f"{edge} is blocked")
    if edge in blocks["margin"]:
        return Reply(False, f"a margin blocks {edge}: {blocks['margin'][edge]}")
    for origin in ("operator", "failure"):
        pilot.set_blocks(origin, {name: why for name, why in blocks[origin].items() if name != edge})
    return Reply(True, f"{edge} is open")


def _reset(supervisor: Supervisor, events: list[Event]) -> Reply:
    if standing := supervisor.alarms.reset(events):
        return Reply(False, f"the cause is still present: {', '.join(standing)}")
    supervisor.memory.run_backs_s = []
    return Reply(True, "the controller's latches are clear")


def _mark_alarm(supervisor: Supervisor, request: Request, time_s: float) -> Reply:
    longest_s = supervisor.config.longest_shelve_s
    records = supervisor.alarms.named(request.subject)
    if not records:
        return Reply(
            False, f"there is no alarm named {request.subject!r}" if request.subject else "no alarms"
        )
    if request.action == "shelve" and not (request.subject and 0 <= request.duration_s <= longest_s):
        return Reply(False, f"name one alarm, and a duration of at most {longest_s:g} s")
    for record in records:
        if request.action == "acknowledge":
            record.acknowledged = True
        else:
            record.shelved_until_s = time_s + request.duration_s if request.duration_s else None
    supervisor.alarms.summarise()
    if request.action == "acknowledge":
        return Reply(True, "acknowledged")
    return Reply(True, f"shelved for {request.duration_s:g} s" if request.duration_s else "off the shelf")
