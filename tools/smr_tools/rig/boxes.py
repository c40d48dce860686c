"""A live controller as the rig knows it: through its HTTP API, and perhaps as a process of the rig's own."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from smr_edge.api.client import Client
from smr_edge.config.api import ApiConfig
from smr_edge.config.controller import Config, write_config
from smr_edge.core.decision import Authority, Reply, Request
from smr_edge.core.errors import OperationError
from smr_tools.rig.sample import View

POLL_S = 0.04
START_S = 90.0
_STOP_S = 10.0

Result = TypeVar("Result")


def run_to_end(work: Coroutine[Any, Any, Result]) -> Result:
    """Like `asyncio.run`, but SIGTERM too unwinds it, so that faults are taken out and folders removed."""

    async def guarded() -> Result:
        task = asyncio.ensure_future(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def wait_until(
    done: Callable[[], Awaitable[bool]], limit_s: float, complaint: Callable[[], str]
) -> None:
    """Poll until `done`, or raise an OperationError with the complaint."""
    try:
        async with asyncio.timeout(limit_s):
            while not await done():
                await asyncio.sleep(POLL_S)
    except TimeoutError:
        raise OperationError(f"after {limit_s:g} s, {complaint()}") from None


class LiveBox:
    """A controller in another process, seen through its API. With no client it is not running."""

    def __init__(self, client: Client | None) -> None:
        self.client = client
        self.view: View | None = None
        self.status: dict[str, Any] = {}

    async def poll(self) -> View | None:
        if self.client:
            self.status = await asyncio.to_thread(self.client.status)
            self.view = View.of_status(self.status) if self.status["scanning"] else None
        return self.view

    async def ask(self, request: Request) -> Reply | None:
        """Send a request to the controller. Returns None if there is no connection to it."""
        if self.client is None:
            return None
        if request.action == "schedule":
            return await asyncio.to_thread(self.client.replace_schedule, request.rows, request.from_now)
        action, subject, mode, duration_s = request[:4]
        return await asyncio.to_thread(self.client.request, action, subject, mode, duration_s)

    async def connected(self) -> bool:
        view = await self.poll()
        return view is not None and view.state != "starting" and all(self.status["links"].values())

    @property
    def doing(self) -> str:
        if self.view is None:
            return "the controller is not scanning"
        alarms = "".join(f"; {name}: {message}" for name, message in self.view.alarms.items())
        return f"the controller's state is {self.view.state} ({self.view.reason}){alarms}"


class OwnBox(LiveBox):
    """`smr run` in a child process, with a free port and a state folder that is thrown away."""

    def __init__(self, folder: Path, arguments: Sequence[object]) -> None:
        super().__init__(None)
        self.state_dir = folder / "state"
        self._log = folder / "controller.log"
        self._arguments = [str(argument) for argument in arguments]
        self._process: asyncio.subprocess.Process | None = None

    @property
    def pid(self) -> int:
        assert self._process, "it has not been started"
        return self._process.pid

    async def start(self) -> None:
        """Start the process unless it runs already, and wait until its API answers."""
        if self._process is None:
            with self._log.open("ab") as log:
                self._process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "smr_tools.rig.child", *self._arguments),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        await wait_until(
            self._listening, START_S, lambda: f"the controller has not started: {self._last_words()}"
        )

    async def start_and_connect(self) -> None:
        await self.start()
        await wait_until(self.connected, START_S, lambda: self.doing)

    async def stop(self, abruptly: bool = False) -> None:
        """End the process: in good order, or `abruptly` as a power cut would."""
        process, self._process, self.client, self.view = self._process, None, None, None
        if process is None or process.returncode is not None:
            return
        if not abruptly:
            process.terminate()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _STOP_S)
        if process.returncode is None:
            process.kill()
            await process.wait()

    async def poll(self) -> View | None:
        try:
            return await super().poll()
        except OperationError as error:
            raise OperationError(f"{error}; its log ends: {self._last_words()}") from None

    async def _listening(self) -> bool:
        if self._process and self._process.returncode is not None:
            raise OperationError(f"the controller ended at its start: {self._last_words()}")
        try:
            client = Client.local(self.state_dir)
            await asyncio.to_thread(client.status)
        except OperationError:
            return False
        self.client = client
        return True

    def _last_words(self) -> str:
        return " ".join(self._log.read_text(errors="replace").splitlines()[-2:]) or "nothing"


@asynccontextmanager
async def own_box(
    config: Config, authority: Authority, speed: float, fault_panel: bool = False
) -> AsyncIterator[OwnBox]:
    """Not yet started. It has no webhook, schedule or peer, whatever `config` says."""
    with TemporaryDirectory(prefix="smr-rig-") as name:
        path, state_dir = Path(name, "controller.yaml"), Path(name, "state")
        changes = {
            "authority": authority,
            "api": ApiConfig(port=0, console=config.api.console),
            "schedule": (),
            "peer": None,
        }
        write_config(config.model_copy(update=changes), path)
        arguments: list[object] = ["smr_tools", "run", path, "--state-dir", state_dir, "--speed", speed]
        box = OwnBox(
            Path(name), ["smr_tools.fault_panel", path, state_dir, speed] if fault_panel else arguments
        )
        try:
            yield box
        finally:
            await box.stop()
