"""Changes the models of a running controller: install, promote, roll back and discard.

A slot is a place in the configuration that names a model bundle. An installed bundle is a candidate: it runs
in shadow, on the same readings as the model in service, and decides nothing. Promotion puts it in service by
replacing the controller with one that was built with the new bundle.

Loading, verifying and writing to disk happen on worker threads, so that they do not delay the scan. Only the
copying of state and the replacement itself run on the scan's event loop, between two cycles.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from smr_edge.bundles.bundle import MANIFEST, Manifest
from smr_edge.config.controller import Config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Decision, Request
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.findings import Findings
from smr_edge.journal.setup import Setup
from smr_edge.runtime.model_store import ModelStore, Promotion, digest_in, with_bundle
from smr_edge.runtime.scan import Runtime
from smr_edge.runtime.shadow import Shadow
from smr_edge.stages.pipeline import model_slots, owner_of

_MOST_PROMOTIONS = 10  # kept for each slot, so that they can be rolled back one by one
_MOST_REFUSAL_CHARACTERS = 500  # in the journal; an error may quote the contents of an uploaded file


class _Candidate(NamedTuple):
    """An installed bundle: the controller that would use it, and its comparison with the model in service."""

    promotion: Promotion
    controller: Controller
    setup: Setup
    shadow: Shadow


def _purpose(manifest: Manifest) -> str:
    """What a model is for, in words. Two surrogates differ in purpose if they predict different targets."""
    if manifest.kind == "surrogate":
        return f"a surrogate of {manifest.settings.get('target')}"
    return {"anomaly": "an anomaly model", "classifier": "a classifier"}.get(
        manifest.kind, f"a {manifest.kind} model"
    )


def _slot_for(manifest: Manifest, config: Config, setup: Setup, asked: str | None) -> str:
    """The slot that was asked for, or else the only one that fits the bundle.

    Raises an InputError if none.
    """

    def same_purpose(slot: str) -> bool:
        if (digest := digest_in(setup, slot)) is None:
            return True
        in_service = Manifest.model_validate_json(setup.bundle_files(digest)[MANIFEST])
        return _purpose(in_service) == _purpose(manifest)

    slots = model_slots(config)
    if asked is not None and asked not in slots:
        raise InputError(f"there is no slot named {asked!r}; choose from {', '.join(slots)}")
    fitting = [
        slot
        for slot in slots
        if asked in (None, slot)
        and owner_of(slot, config).model_kind == manifest.kind
        # A named slot need not match in purpose: the stage checks the model's inputs and outputs itself.
        and (asked or same_purpose(slot))
    ]
    if len(fitting) > 1:
        raise InputError(f"the bundle fits {' and '.join(fitting)}; name the slot")
    if not fitting:
        raise InputError(f"the bundle is {_purpose(manifest)}, which does not fit {asked or 'any slot'}")
    return fitting[0]


def _copy_state(running: Controller, successor: Controller, slot: str) -> None:
    """Pass on the state of every stage, except for that of the one model that is being replaced."""
    successor.pipeline.inherit(running.pipeline, slot, owner_of(slot, successor.config).name)


def _warm_up(controller: Controller, findings: Findings) -> None:
    """Run the new controller's models once, so that their slow first call does not fall in a cycle."""
    graph = controller.config.graph
    for stage in controller.pipeline.stages.values():
        stage.warm_up(findings, list(graph.nodes.values()) if graph else [])


def _with_promotion(promotions: list[Promotion], new: Promotion) -> list[Promotion]:
    """The promotions with a new one at the end, and without its slot's oldest if there are too many."""
    same_slot = [promotion for promotion in promotions if promotion.slot == new.slot]
    excess = max(len(same_slot) + 1 - _MOST_PROMOTIONS, 0)
    expired = same_slot[:excess]
    return [*(promotion for promotion in promotions if promotion not in expired), new]


class FieldModels:
    """The operations behind `smr model`. Call them on the scan's event loop.

    There is at most one candidate, and one operation runs at a time. Each returns a message for its `sender`,
    or raises an InputError or OperationError. Either outcome is recorded in the journal.
    """

    def __init__(self, runtime: Runtime, store: ModelStore) -> None:
        self._runtime, self._store = runtime, store
        self._candidate: _Candidate | None = None
        self._lock = asyncio.Lock()

    def status(self) -> dict[str, object]:
        """The bundle in service in each slot, the candidate's results, and why any promotion is unused."""
        session, candidate = self._runtime.session, self._candidate
        promoted = {promotion.slot: promotion for promotion in self._store.promotions}
        return {
            "in_service": [
                {
                    "slot": slot,
                    "digest": digest_in(session.setup, slot),
                    "promoted": promoted[slot].model_dump(include={"sender", "unix_s"})
                    if slot in promoted
                    else None,
                }
                for slot in model_slots(session.controller.config)
            ],
            "candidate": candidate and candidate.promotion.model_dump() | candidate.shadow.report(),
            "set_aside": self._store.set_aside,
        }

    async def install(self, packed: bytes, slot: str | None, sender: str) -> str:
        """Verify a packed bundle and run it in shadow, in place of any earlier candidate."""
        async with self._exclusive_operation("install", sender):
            promotion, controller, setup = await asyncio.to_thread(
                self._prepare_candidate, packed, slot, sender
            )
            await self._drop_candidate()
            _copy_state(self._runtime.session.controller, controller, promotion.slot)
            stage = controller.pipeline.stages[owner_of(promotion.slot, controller.config).name]
            shadow = Shadow(stage, promotion.slot, controller.config.period_s)
            self._candidate = _Candidate(promotion, controller, setup, shadow)
            self._runtime.listeners.append(self._feed_shadow)
            return await self._report_done("install", promotion, sender, "runs in shadow")

    async def promote(self, force: bool, sender: str) -> str:
        """Put the candidate in service, and record that on disk so that it survives a restart.

        `force` overrides a shadow run that was too short or disagreed too often. It does not override a
        candidate's error in shadow, or a missing signature.
        """
        async with self._exclusive_operation("promote", sender):
            promotion, controller, setup, shadow = self._required_candidate()
            if shadow.failure:
                raise OperationError(f"the candidate failed in shadow: {shadow.failure}")
            # The signature is checked again, as its key may have been revoked since the install.
            model = f"{promotion.slot} {promotion.digest}"
            await asyncio.to_thread(self._store.check_signed, self._store.folder / promotion.digest, model)
            if (doubt := shadow.doubt()) and not force:
                raise OperationError(f"not promoted: {doubt}; wait, or force it")
            promotion = promotion.model_copy(update={"sender": sender, "unix_s": time.time()})
            promotions = _with_promotion(self._store.promotions, promotion)
            await asyncio.to_thread(self._store.record, promotions)
            await self._drop_candidate()
            await self._swap(controller, setup, promotion.slot, promotions)
            return await self._report_done(
                "promote by force" if doubt else "promote", promotion, sender, "is in service"
            )

    async def roll_back(self, slot: str | None, sender: str) -> str:
        """Undo the latest promotion in a slot, or in any slot if none is named.

        The latest earlier bundle that still loads returns to service. Any candidate is discarded.
        """
        async with self._exclusive_operation("rollback", sender):
            undone = next((p for p in reversed(self._store.promotions) if slot in (None, p.slot)), None)
            if undone is None:
                raise OperationError(f"no promotion is in force{f' for {slot}' if slot else ''}")
            promotions, complaints, controller, setup = await asyncio.to_thread(
                self._prepare_rollback, undone
            )
            self._store.set_aside += complaints
            outcome = "is out of service"
            try:
                await asyncio.to_thread(self._store.record, promotions)
            except OSError as error:  # a failing disk must not keep a bad model in service
                outcome += f", but a restart would bring it back: {error.strerror}"
            if await self._drop_candidate():
                outcome += "; the candidate, which was compared with it, is discarded"
            await self._swap(controller, setup, undone.slot, promotions)
            return await self._report_done("rollback", undone, sender, "; ".join([outcome, *complaints]))

    async def discard(self, sender: str) -> str:
        """Stop the candidate's shadow run, and delete its bundle."""
        async with self._exclusive_operation("discard", sender):
            promotion = self._required_candidate().promotion
            await self._drop_candidate()
            return await self._report_done("discard", promotion, sender, "is discarded")

    async def close(self) -> None:
        await self._drop_candidate()

    @asynccontextmanager
    async def _exclusive_operation(self, name: str, sender: str) -> AsyncIterator[None]:
        """Refuse a second operation meanwhile, journal a failure, and delete unused bundles at the end."""
        if self._lock.locked():
            raise OperationError("another change of model is under way")
        async with self._lock:
            try:
                yield
            except (InputError, OperationError, OSError) as error:
                refusal = str(error)[:_MOST_REFUSAL_CHARACTERS]
                await self._runtime.submit(Request("model", name, sender=sender, refusal=refusal))
                if isinstance(error, OSError):
                    raise OperationError(f"the state folder cannot be written: {error.strerror}") from None
                raise
            finally:
                candidate_digest = self._candidate.promotion.digest if self._candidate else None
                await asyncio.to_thread(self._store.delete_unused, candidate_digest)

    def _feed_shadow(self, decision: Decision) -> None:
        if self._candidate:
            self._candidate.shadow.watch(decision.findings)

    def _required_candidate(self) -> _Candidate:
        if self._candidate is None:
            raise OperationError("no candidate is in shadow; install one")
        return self._candidate

    def _prepare_candidate(
        self, packed: bytes, slot: str | None, sender: str
    ) -> tuple[Promotion, Controller, Setup]:
        """Store the bundle, choose its slot, and build a controller with it to prove that it loads."""
        try:
            bundle, session = self._store.add(packed), self._runtime.session
            slot = _slot_for(bundle.manifest, session.controller.config, session.setup, slot)
            if bundle.digest == digest_in(session.setup, slot):
                raise OperationError(f"{slot} {bundle.digest} is in service already")
            promotion = Promotion(slot=slot, digest=bundle.digest, sender=sender, unix_s=time.time())
            config = with_bundle(self._running_config(slot), slot, self._store.folder / bundle.digest)
            return promotion, *self._build(config)
        except InputError as error:
            raise InputError(str(error).replace(f"{self._store.folder}/", "bundle ")) from None
        except (OperationError, OSError):
            raise
        except Exception as error:  # a file with the right checksum can still fail to load in any way
            raise InputError(f"the bundle does not load: {type(error).__name__}: {error}") from None

    def _prepare_rollback(self, undone: Promotion) -> tuple[list[Promotion], list[str], Controller, Setup]:
        """The promotions that remain, why any earlier one is unusable, and the controller and setup."""
        store, slot = self._store, undone.slot
        config = self._running_config(slot)
        promotions, complaints = store.usable([p for p in store.promotions if p is not undone], slot, config)
        try:
            if earlier := store.folder_for(promotions, slot):
                store.check_signed(earlier, str(earlier))
            built = self._build(with_bundle(config, slot, earlier))
        except (InputError, OperationError) as error:
            raise OperationError(
                f"{slot} {undone.digest} stays in service, as no earlier bundle loads: {error}; "
                "install a sound copy and promote it"
            ) from None
        return promotions, complaints, *built

    def _running_config(self, slot: str) -> Config:
        session = self._runtime.session
        return self._store.with_running_bundles(session.controller.config, session.setup, slot)

    def _build(self, config: Config) -> tuple[Controller, Setup]:
        running = self._runtime.session.controller
        return Controller(config, running.authority, running.controller_id), Setup.of(config)

    async def _swap(
        self, controller: Controller, setup: Setup, slot: str, promotions: list[Promotion]
    ) -> None:
        """Replace the running controller with `controller`, which carries on from its state."""
        if decision := self._runtime.decision:
            _copy_state(self._runtime.session.controller, controller, slot)
            await asyncio.to_thread(_warm_up, controller, decision.findings)
        # Cycles have run during the warm-up, so copy the state afresh. No cycle can run between the copy
        # and the replacement, as nothing is awaited there.
        _copy_state(self._runtime.session.controller, controller, slot)
        self._runtime.session.replace_controller(controller, setup)
        self._store.promotions = promotions

    async def _drop_candidate(self) -> bool:
        """Stop the shadow run, if there is one, and return whether there was."""
        candidate, self._candidate = self._candidate, None
        if candidate:
            self._runtime.listeners.remove(self._feed_shadow)
            await asyncio.to_thread(candidate.shadow.stop)
        return candidate is not None

    async def _report_done(self, action: str, promotion: Promotion, sender: str, outcome: str) -> str:
        """Record a completed operation in the journal, and return the message for its sender."""
        model = f"{promotion.slot} {promotion.digest}"
        await self._runtime.submit(Request("model", f"{action} {model}", sender=sender))
        return f"{model} {outcome}"
