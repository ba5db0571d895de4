import asyncio
import contextvars

import pytest

from tokenwire.drivers.wakeup import Wakeup

MARK = contextvars.ContextVar("mark")


async def waiting(seen):
    """A task that is waiting on a wakeup, and notes its own context when it goes on."""
    wakeup = Wakeup(loop=asyncio.get_running_loop())

    async def wait():
        MARK.set("task")
        await wakeup
        seen.append(MARK.get())

    task = asyncio.create_task(wait())
    await asyncio.sleep(0)
    return wakeup, task


def test_a_callback_runs_the_task_at_once_and_in_its_own_context():
    async def main():
        seen = []
        wakeup, task = await waiting(seen)
        asyncio.get_running_loop().call_soon(lambda: (wakeup.resume_now(), seen.append("after")))
        await task
        return seen

    assert asyncio.run(main()) == ["task", "after"]


def test_from_inside_another_task_it_is_only_scheduled():
    async def main():
        seen = []
        wakeup, task = await waiting(seen)
        wakeup.resume_now()
        seen.append("after")
        await task
        return seen

    assert asyncio.run(main()) == ["after", "task"]


@pytest.mark.parametrize(
    ("end", "raised"),
    [
        (lambda wakeup, task: task.cancel(), asyncio.CancelledError),
        (lambda wakeup, task: wakeup.resume_soon(TimeoutError()), TimeoutError),
    ],
)
def test_a_cancellation_or_an_error_reaches_the_task(end, raised):
    async def main():
        wakeup, task = await waiting([])
        end(wakeup, task)
        with pytest.raises(raised):
            await task

    asyncio.run(main())
