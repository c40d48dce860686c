import asyncio

import pytest


@pytest.fixture(autouse=True)
async def no_task_is_left():
    yield
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == {asyncio.current_task()}
