"""A large launch waits for small ones, but not for ever."""

import asyncio

from rayhelm.operator.runtime import right_of_way
from rayhelm.operator.runtime.right_of_way import RightOfWay


def test_a_large_launch_waits_for_the_last_small_one(monkeypatch):
    monkeypatch.setattr(right_of_way, "_LONGEST_WAIT_SECONDS", None)

    async def has_ended(task):
        for _ in range(10):
            await asyncio.sleep(0)
        return task.done()

    async def run():
        way = RightOfWay()
        with way.held():
            with way.held():
                large = asyncio.create_task(way.give_way())
                assert not await has_ended(large)
            assert not await has_ended(large)
        assert await has_ended(large)

    asyncio.run(run())


def test_a_small_launch_that_hangs_does_not_stop_a_large_one():
    async def run():
        way = RightOfWay()
        with way.held():
            return await asyncio.wait([asyncio.create_task(way.give_way())], timeout=60)

    done, waiting = asyncio.run(run())
    assert (len(done), len(waiting)) == (1, 0)
