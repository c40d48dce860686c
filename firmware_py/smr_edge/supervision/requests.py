"""What each request does, and when it is refused. A reply says what will happen, and what will not."""

from smr_edge.config.supervision import Level
from smr_edge.core.decision import Event, Reply, Request, ScheduleRow
from smr_edge.core.errors import InputError
from smr_edge.supervision.dispatch.dispatcher import Dispatcher
from smr_edge.supervision.sequencer import Sequencer
from smr_edge.supervision.situation import Situation
from smr_edge.supervision.supervisor import Supervisor


def handle(supervisor: Supervisor, request: Request, now: Situation, events: list[Event]) -> Reply:
    """Carry out one request, or refuse it with the reason."""
    state = supervisor.state
    sender = request.sender or "an operator"
    match request.action:
        case "target" | "follow" if supervisor.alarms.level == Level.shutdown or state.phase == "shutdown":
            ruling = supervisor.alarms.ruling
            return Reply(
                False,
                f"a shutdown is latched ({ruling.message if ruling else state.reason}); reset it first",
            )
        case "target" | "block" | "unblock" if supervisor.sequencer is None:
            return Reply(False, "no graph is configured")
        case "target" if supervisor.sequencer:
            return _set_target(supervisor, supervisor.sequencer, request, now, events)
        case "follow" if supervisor.dispatcher and supervisor.sequencer:
            return _follow(supervisor, supervisor.dispatcher, supervisor.sequencer, request, now)
        case "schedule" if supervisor.dispatcher:
            return _replace_schedule(supervisor, supervisor.dispatcher, request, now.time_s)
        case "follow" | "schedule":
            return Reply(False, "the controller file has no section `dispatch`")
        case "block" | "unblock" if supervisor.sequencer:
            return _block(supervisor.sequencer, request, sender)
        case "hold":
            state.held_by = sender
            return Reply(True, _hold_message(supervisor, now))
        case "resume" if state.held_by is None:
            return Reply(False, "no hold was requested; one that an alarm caused ends with that alarm")
        case "resume":
            state.held_by = None
            return Reply(True, "the requested hold is lifted")
        case "shutdown":
            state.pending.append(["shutdown_requested", "plant", f"a shutdown was requested by {sender}"])
            return Reply(True, _shutdown_message(now))
        case "model":
            return Reply(request.refusal is None, request.refusal or "done")
        case "reset":
            return _reset(supervisor, events)
        case "acknowledge" | "shelve" | "bypass":
            return _mark_alarm(supervisor, request, now.time_s)
    return Reply(False, f"there is no action named {request.action!r}")


def _shutdown_message(now: Situation) -> str:
    if now.in_control:
        return "shutting down; a reset is needed afterwards"
    return (
        f"the plant is NOT being shut down: nothing is written, because {now.why_not_writing}. "
        "Shut it down at the plant. The request is latched until a reset, "
        "and acts if this controller takes control"
    )


def _hold_message(supervisor: Supervisor, now: Situation) -> str:
    if not now.in_control:
        return f"the hold is noted, but nothing is written, because {now.why_not_writing}"
    if supervisor.state.phase == "run_back":
        return "the run-back goes on; the plant will be held after it, until resumed"
    if supervisor.state.phase == "shutdown":
        return "the shutdown goes on; the plant will be held after a reset, until resumed"
    return "holding until resumed"


def _set_target(
    supervisor: Supervisor, sequencer: Sequencer, request: Request, now: Situation, events: list[Event]
) -> Reply:
    """Set the target. A person's request also permits the plant to rise that far."""
    try:
        name = supervisor.point_of(request.subject)
        if supervisor.dispatcher:
            supervisor.dispatcher.take_request(request.subject, not request.automatic)
    except InputError as error:
        return Reply(False, str(error))
    point = sequencer.operating_map.point(name)
    sequencer.set_target(name, request.mode)
    is_descent = not sequencer.operating_map.is_above(name, now.current)
    supervisor.state.descent_asked = is_descent and not request.automatic and supervisor.alarms.holding
    if request.automatic:
        supervisor.permit.note_automatic_target()
    else:
        supervisor.grant(point.setpoints, now.time_s)
    supervisor.apply_permit()
    if supervisor.state.phase not in ("starting", "run_back"):
        sequencer.plan_if_due(now, events)
    meaning = "" if name == request.subject else f" (the operating point {name})"
    message = f"the target is {request.subject}{meaning}, in {sequencer.state.mode} mode"
    if supervisor.dispatcher and supervisor.dispatcher.has_sources and not request.automatic:
        message += ", ahead of the demand and the schedule until `smr follow`"
    obstacle = _obstacle(supervisor, sequencer, now, is_descent)
    obstacle = obstacle or sequencer.state.unlocated or sequencer.state.no_route
    return Reply(True, f"{message}, but {obstacle}" if obstacle else message)


def _follow(
    supervisor: Supervisor, dispatcher: Dispatcher, sequencer: Sequencer, request: Request, now: Situation
) -> Reply:
    """Let the demand and the schedule set the target, at any level. This never starts the plant."""
    levels = dispatcher.levels
    if not dispatcher.has_sources:
        return Reply(
            False, "there is nothing to follow: no demand channel is configured, and no schedule loaded"
        )
    if levels.present_level(now.current) is None:
        return Reply(False, "the plant is not at any of its levels; request one first")
    supervisor.apply_permit()
    if sequencer.state.withheld:  # the person has allowed what the sources ask for now, and no old target
        sequencer.set_target(None, None)
        dispatcher.forget_target()
    dispatcher.follow()
    dispatcher.publish()
    for name in levels.named_points:
        supervisor.grant(sequencer.operating_map.points[name].setpoints, now.time_s)
    supervisor.permit.note_automatic_target()
    sequencer.set_target(sequencer.state.target, request.mode)
    supervisor.apply_permit()
    message = (
        f"following the demand or the schedule between {levels.low:g} and {levels.high:g} "
        f"{levels.setpoint.unit}, in {sequencer.state.mode} mode"
    )
    obstacle = _obstacle(supervisor, sequencer, now, is_descent=False)
    return Reply(True, f"{message}, but {obstacle}" if obstacle else message)


def _replace_schedule(
    supervisor: Supervisor, dispatcher: Dispatcher, request: Request, time_s: float
) -> Reply:
    """Load the request's rows as the dated schedule. A request without rows withdraws it."""
    rows = [ScheduleRow(*row) for row in request.rows]  # a replayed request holds plain tuples
    try:
        dispatcher.replace_schedule(rows, request.from_now, time_s)
    except InputError as error:
        return Reply(False, f"{error}; the schedule is unchanged")
    dispatcher.publish()
    if not rows:
        return Reply(True, "the schedule is withdrawn; the present target stays")
    hours = (rows[-1].unix_s - rows[0].unix_s) / 3600
    message = (
        f"the schedule has {len(rows)} rows over {hours:.4g} h" if len(rows) > 1 else "the schedule has 1 row"
    )
    if not dispatcher.state.following:
        message += ", but a person's target comes first until `smr follow`"
    elif dispatcher.state.source == "demand":
        message += ", but the demand comes first while it is sound"
    elif not supervisor.permit.allows({dispatcher.levels.index: dispatcher.levels.high}):
        message += "; it cannot raise the plant above what a person has allowed until `smr follow`"
    return Reply(True, message)


def _obstacle(supervisor: Supervisor, sequencer: Sequencer, now: Situation, is_descent: bool) -> str | None:
    """What, apart from the route, keeps the plant from setting out for a new target at once."""
    state, ruling = supervisor.state, supervisor.alarms.ruling
    if sequencer.state.withheld:
        return f"the plant is {supervisor.withheld_message(sequencer.state.target or '')}"
    if not now.in_control:
        return f"nothing is written, because {now.why_not_writing}"
    if state.phase == "run_back" or supervisor.alarms.level == Level.run_back:
        return "the run-back comes first; only a shutdown acts before it has ended"
    if state.held_by is not None:
        return f"the plant stays until the hold that {state.held_by} requested is resumed"
    if now.blocker:
        return f"no planned move is possible while {now.blocker}; a shutdown still acts"
    if ruling and not is_descent:
        return f"an increase is refused while the alarm {ruling.name} stands: {ruling.message}"
    if ruling and supervisor.alarms.holding and not state.descent_asked:
        return f"the plant is held while the alarm {ruling.name} stands: {ruling.message}"
    return None


def _block(sequencer: Sequencer, request: Request, sender: str) -> Reply:
    """Block or unblock an edge. A person can lift an operator's or a failure's block, but not a margin's."""
    edge = request.subject
    if edge not in sequencer.operating_map.transitions:
        return Reply(False, f"there is no edge named {edge!r}")
    blocks = sequencer.router.blocks
    if request.action == "block":
        sequencer.set_blocks("operator", blocks["operator"] | {edge: f"blocked by {sender}"})
        return Reply(True, f"{edge} is blocked")
    if edge in blocks["margin"]:
        return Reply(False, f"a margin blocks {edge}: {blocks['margin'][edge]}")
    for origin in ("operator", "failure"):
        sequencer.set_blocks(origin, {name: why for name, why in blocks[origin].items() if name != edge})
    return Reply(True, f"{edge} is open")


def _reset(supervisor: Supervisor, events: list[Event]) -> Reply:
    if standing := supervisor.alarms.reset(events):
        return Reply(False, f"the cause is still present: {', '.join(standing)}")
    supervisor.state.run_backs_s = []
    return Reply(True, "the controller's latches are clear")


def _mark_alarm(supervisor: Supervisor, request: Request, time_s: float) -> Reply:
    """Acknowledge, shelve or bypass the alarm that the request names."""
    alarms, config = supervisor.alarms, supervisor.config
    records = alarms.named(request.subject)
    if not records:
        return Reply(
            False, f"there is no alarm named {request.subject!r}" if request.subject else "no alarms"
        )
    longest_s = config.longest_shelve_s if request.action == "shelve" else config.longest_bypass_s
    if request.action != "acknowledge" and not (request.subject and 0 <= request.duration_s <= longest_s):
        return Reply(False, f"name one alarm, and a duration of at most {longest_s:g} s")
    until_s = time_s + request.duration_s if request.duration_s else None

    if request.action == "acknowledge":
        message = "acknowledged"
        for record in records:
            record.acknowledged = True
    elif request.action == "shelve":
        message = f"shelved for {request.duration_s:g} s" if until_s else "off the shelf"
        for record in records:
            record.shelved_until_s = until_s
    else:
        if records[0].name != request.subject:
            return Reply(False, f"bypass one alarm at a time: {', '.join(record.name for record in records)}")
        if until_s and not records[0].may_bypass(alarms.rule(records[0])):
            return Reply(
                False, "a trip, an accident, a latching alarm and a plain warning cannot be bypassed"
            )
        message = (
            f"its consequence is bypassed for {request.duration_s:g} s" if until_s else "the bypass is lifted"
        )
        records[0].bypassed_until_s = until_s
    alarms.summarise()
    return Reply(True, message)
