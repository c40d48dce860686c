"""Install, promote and roll back bundles while the scan goes on. Only the swap itself is on its loop."""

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

_MOST_PROMOTIONS = 10  # of one slot, that can be rolled back one by one


class _Candidate(NamedTuple):
    promotion: Promotion
    controller: Controller
    setup: Setup
    shadow: Shadow


def _purpose(manifest: Manifest) -> str:
    if manifest.kind == "surrogate":
        return f"a surrogate of {manifest.settings.get('target')}"
    return {"anomaly": "an anomaly model", "classifier": "a classifier"}.get(
        manifest.kind, f"a {manifest.kind} model"
    )


def _slot_for(manifest: Manifest, config: Config, setup: Setup, asked: str | None) -> str:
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
        # The margins check what a surrogate takes and gives; its target only helps to choose.
        and (asked or same_purpose(slot))
    ]
    if len(fitting) > 1:
        raise InputError(f"the bundle fits {' and '.join(fitting)}; name the slot")
    if not fitting:
        raise InputError(f"the bundle is {_purpose(manifest)}, which does not fit {asked or 'any slot'}")
    return fitting[0]


def _inherit(running: Controller, successor: Controller, slot: str) -> None:
    """Pass on the state of every stage, except for that of the one model that is being replaced."""
    successor.pipeline.inherit(running.pipeline, slot, owner_of(slot, successor.config).name)


def _warm_up(controller: Controller, findings: Findings) -> None:
    graph = controller.config.graph
    for stage in controller.pipeline.stages.values():
        stage.warm_up(findings, list(graph.nodes.values()) if graph else [])


class FieldModels:
    """One candidate at a time. Its methods run on the scan's loop."""

    def __init__(self, runtime: Runtime, store: ModelStore) -> None:
        self._runtime, self._store = runtime, store
        self._candidate: _Candidate | None = None
        self._turn = asyncio.Lock()

    def status(self) -> dict[str, object]:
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
        async with self._operation("install", sender):
            promotion, controller, setup = await asyncio.to_thread(self._verify, packed, slot, sender)
            await self._drop_candidate()
            _inherit(self._runtime.session.controller, controller, promotion.slot)
            stage = controller.pipeline.stages[owner_of(promotion.slot, controller.config).name]
            shadow = Shadow(stage, promotion.slot, controller.config.period_s)
            self._candidate = _Candidate(promotion, controller, setup, shadow)
            self._runtime.listeners.append(self._feed_shadow)
            return await self._noted("install", promotion, sender, "runs in shadow")

    async def promote(self, force: bool, sender: str) -> str:
        async with self._operation("promote", sender):
            promotion, controller, setup, shadow = self._required_candidate()
            if shadow.failure:
                raise OperationError(f"the candidate failed in shadow: {shadow.failure}")
            model = f"{promotion.slot} {promotion.digest}"  # its key may have been revoked since the install
            await asyncio.to_thread(self._store.check_signed, self._store.folder / promotion.digest, model)
            if (doubt := shadow.doubt()) and not force:
                raise OperationError(f"not promoted: {doubt}; wait, or force it")
            promotion = promotion.model_copy(update={"sender": sender, "unix_s": time.time()})
            expired = [p for p in self._store.promotions if p.slot == promotion.slot][: 1 - _MOST_PROMOTIONS]
            promotions = [*(p for p in self._store.promotions if p not in expired), promotion]
            await asyncio.to_thread(self._store.record, promotions)
            await self._drop_candidate()
            await self._swap(controller, setup, promotion.slot, promotions)
            return await self._noted(
                "promote by force" if doubt else "promote", promotion, sender, "is in service"
            )

    async def roll_back(self, slot: str | None, sender: str) -> str:
        async with self._operation("rollback", sender):
            undone = next((p for p in reversed(self._store.promotions) if slot in (None, p.slot)), None)
            if undone is None:
                raise OperationError(f"no promotion is in force{f' for {slot}' if slot else ''}")
            promotions, complaints, controller, setup = await asyncio.to_thread(self._without, undone)
            self._store.set_aside += complaints
            outcome = "is out of service"
            try:
                await asyncio.to_thread(self._store.record, promotions)
            except OSError as error:  # a failing disk must not keep a bad model in
                outcome += f", but a restart would bring it back: {error.strerror}"
            if await self._drop_candidate():
                outcome += "; the candidate, which was compared with it, is discarded"
            await self._swap(controller, setup, undone.slot, promotions)
            return await self._noted("rollback", undone, sender, "; ".join([outcome, *complaints]))

    async def discard(self, sender: str) -> str:
        async with self._operation("discard", sender):
            promotion = self._required_candidate().promotion
            await self._drop_candidate()
            return await self._noted("discard", promotion, sender, "is discarded")

    async def close(self) -> None:
        await self._drop_candidate()

    @asynccontextmanager
    async def _operation(self, name: str, sender: str) -> AsyncIterator[None]:
        if self._turn.locked():
            raise OperationError("another change of model is under way")
        async with self._turn:
            try:
                yield
            except (InputError, OperationError, OSError) as error:
                await self._runtime.submit(Request("model", name, sender=sender, refusal=str(error)[:500]))
                if isinstance(error, OSError):
                    raise OperationError(f"the state folder cannot be written: {error.strerror}") from None
                raise
            finally:
                await asyncio.to_thread(
                    self._store.tidy, self._candidate and self._candidate.promotion.digest
                )

    def _feed_shadow(self, decision: Decision) -> None:
        if self._candidate:
            self._candidate.shadow.watch(decision.findings)

    def _required_candidate(self) -> _Candidate:
        if self._candidate is None:
            raise OperationError("no candidate is in shadow; install one")
        return self._candidate

    def _verify(self, packed: bytes, slot: str | None, sender: str) -> tuple[Promotion, Controller, Setup]:
        try:
            bundle, session = self._store.add(packed), self._runtime.session
            slot = _slot_for(bundle.manifest, session.controller.config, session.setup, slot)
            if bundle.digest == digest_in(session.setup, slot):
                raise OperationError(f"{slot} {bundle.digest} is in service already")
            promotion = Promotion(slot=slot, digest=bundle.digest, sender=sender, unix_s=time.time())
            config = with_bundle(self._keeping_others(slot), slot, self._store.folder / bundle.digest)
            return promotion, *self._build(config)
        except InputError as error:
            raise InputError(str(error).replace(f"{self._store.folder}/", "bundle ")) from None
        except (OperationError, OSError):
            raise
        except Exception as error:  # checksums that match do not make the contents a model
            raise InputError(f"the bundle does not load: {type(error).__name__}: {error}") from None

    def _without(self, undone: Promotion) -> tuple[list[Promotion], list[str], Controller, Setup]:
        """What remains in force, why any earlier promotion was passed over, and the controller for that."""
        store, slot = self._store, undone.slot
        config = self._keeping_others(slot)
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

    def _keeping_others(self, slot: str) -> Config:
        session = self._runtime.session
        return self._store.keeping_others(session.controller.config, session.setup, slot)

    def _build(self, config: Config) -> tuple[Controller, Setup]:
        running = self._runtime.session.controller
        return Controller(config, running.authority, running.controller_id), Setup.of(config)

    async def _swap(
        self, controller: Controller, setup: Setup, slot: str, promotions: list[Promotion]
    ) -> None:
        if decision := self._runtime.decision:
            _inherit(self._runtime.session.controller, controller, slot)
            await asyncio.to_thread(_warm_up, controller, decision.findings)
        _inherit(self._runtime.session.controller, controller, slot)
        self._runtime.session.replace_controller(controller, setup)
        self._store.promotions = promotions

    async def _drop_candidate(self) -> bool:
        candidate, self._candidate = self._candidate, None
        if candidate:
            self._runtime.listeners.remove(self._feed_shadow)
            await asyncio.to_thread(candidate.shadow.stop)
        return candidate is not None

    async def _noted(self, action: str, promotion: Promotion, sender: str, outcome: str) -> str:
        model = f"{promotion.slot} {promotion.digest}"
        await self._runtime.submit(Request("model", f"{action} {model}", sender=sender))
        return f"{model} {outcome}"
