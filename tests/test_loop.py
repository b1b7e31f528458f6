"""The background loop, beside whatever the user does to the interpreter."""

import subprocess
import sys

from diploid_kernel.loop import hurried


def test_timeouts_and_tornado_work_in_a_script_that_applies_nest_asyncio():
    code = """
from diploid_kernel.loop import submit
import _asyncio, asyncio, nest_asyncio
nest_asyncio.apply(asyncio.new_event_loop())
from tornado.concurrent import is_future
async def check():
    async with asyncio.timeout(60):
        return isinstance(task := asyncio.current_task(), _asyncio.Task), is_future(task)
print(submit(check()).result())
"""
    result = subprocess.run([sys.executable, "-Wignore", "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("(True, True)\n", "")


def test_a_hurry_leaves_the_switch_interval_as_the_user_has_it():
    usual, first, second = sys.getswitchinterval(), hurried(), hurried()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert sys.getswitchinterval() < usual
    assert sys.getswitchinterval() == usual
    with hurried():
        sys.setswitchinterval(0.5)
    assert sys.getswitchinterval() == 0.5
    sys.setswitchinterval(usual)
