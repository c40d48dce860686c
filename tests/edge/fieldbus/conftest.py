import asyncio

import pytest
import uvloop


def pytest_asyncio_loop_factories():
    """The event loop on which `smr run` scans."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture(autouse=True)
async def no_task_is_left():
    yield
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == {asyncio.current_task()}
