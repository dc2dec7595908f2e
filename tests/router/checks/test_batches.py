import asyncio
import sys

from router.checks.batches import Batches
from router.processes.pipe import LinePipe, PipeError

WORKER = """
import json, sys
for line in sys.stdin:
    questions = json.loads(line)
    assert "poison" not in questions
    print(json.dumps([[{"status": "passed", "reason": f"{each} of {len(questions)}"}] for each in questions]))
"""


async def ask_together(questions):
    batches = Batches(LinePipe([sys.executable, "-P", "-S", "-c", WORKER]))
    try:
        return await asyncio.gather(*map(batches.ask, questions), return_exceptions=True)
    finally:
        await batches.aclose()


async def test_questions_that_wait_together_take_one_round_trip():
    assert [findings[0].reason for findings in await ask_together("abc")] == ["a of 3", "b of 3", "c of 3"]


async def test_a_question_that_nobody_waits_for_is_joined_by_later_ones():
    batches = Batches(LinePipe([sys.executable, "-P", "-S", "-c", WORKER]))
    first = asyncio.create_task(batches.ask("a", gather_s=0.2))
    for _ in range(5):
        await asyncio.sleep(0)
    assert [(await batches.ask("b"))[0].reason, (await first)[0].reason] == ["b of 2", "a of 2"]
    await batches.aclose()


async def test_a_question_that_breaks_the_worker_fails_alone():
    before, poison, after = await ask_together(["a", "poison", "b"])
    assert isinstance(poison, PipeError)
    assert (before[0].status, after[0].status) == ("passed", "passed")
