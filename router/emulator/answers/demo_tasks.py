"""Synthetic back-office tasks whose answer is one number, and worked answers to them, right or wrong."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

_GOODS = ("cable", "bracket", "filter", "gasket", "hinge", "lamp", "pump", "relay", "sensor", "valve")
_TOWNS = ("Accra", "Bergen", "Cusco", "Dunedin", "Graz", "Kobe", "Leeds", "Porto", "Pune", "Tulsa")
_SERVICES = ("billing", "checkout", "search", "shipping")
_CASE = re.compile(r"Case ([a-z]+)-(\d{1,12})\n")
_INSTRUCTIONS = (
    "You help the operations team of a parts distributor. Use only the records in the message: do not "
    "guess at missing rows, and do not correct figures that look unusual. Amounts are whole US dollars "
    "before tax. Quantities are single units, never boxes or pallets. Show the records that you relied on, "
    "one to a line, so that a colleague can check your work without opening the source system. Write plain "
    "text with no tables or headings. Finish with one sentence whose last number is the answer, because a "
    "program reads that number and files it with the case."
)


@dataclass(frozen=True)
class DemoTask:
    tag: str
    prompt: str
    working: str
    expected: int
    """The last number of a correct answer: the `final_number` check tests it."""

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "system", "content": _INSTRUCTIONS}, {"role": "user", "content": self.prompt}]

    def answer(self, *, correct: bool) -> str:
        return f"{self.working}\nThe answer is {self.expected if correct else self.expected + 1}."


# A kind of task gives its question, the working of an answer, and the right number.
_Parts = tuple[str, str, int]


def _invoice(random: Random) -> _Parts:
    lines = [
        (random.choice(_GOODS), random.randint(1, 40), random.randint(2, 300))
        for _ in range(random.randint(5, 25))
    ]
    listing = "\n".join(
        f"Part {random.randint(10000, 99999)}, {good}: {units} units at ${price} each"
        for good, units, price in lines
    )
    working = "\n".join(f"{good}: {units} x ${price} = ${units * price}" for good, units, price in lines)
    return f"{listing}\nWhat is this invoice's total?", working, sum(u * p for _, u, p in lines)


def _lookup(random: Random) -> _Parts:
    stock = {
        part: random.randint(0, 900) for part in random.sample(range(10000, 99999), random.randint(12, 60))
    }
    rows = {
        part: f"Part {part}, {random.choice(_GOODS)}, warehouse {random.choice(_TOWNS)}: {units} in stock"
        for part, units in stock.items()
    }
    wanted = random.choice(list(stock))
    question = "\n".join([*rows.values(), f"How many of part {wanted} are in stock?"])
    return question, f"The stock list has one row for that part:\n{rows[wanted]}", stock[wanted]


def _logs(random: Random) -> _Parts:
    lines = [
        f"09:{second // 60:02}:{second % 60:02} {'ERROR' if random.random() < 0.12 else 'INFO'} "
        f"{random.choice(_SERVICES)} request {random.getrandbits(24):06x} took {random.randint(3, 900)} ms"
        for second in sorted(random.sample(range(3600), random.randint(10, 45)))
    ]
    errors = [line for line in lines if " ERROR " in line]
    question = "\n".join([*lines, "How many lines of this log are errors?"])
    return question, "\n".join(["I looked for lines at level ERROR.", *errors]), len(errors)


_KINDS: dict[str, Callable[[Random], _Parts]] = {"invoice": _invoice, "lookup": _lookup, "logs": _logs}
TAGS = tuple(_KINDS)


def _task(tag: str, case: int) -> DemoTask:
    question, working, expected = _KINDS[tag](Random(f"{tag}-{case}"))
    return DemoTask(tag, f"Case {tag}-{case}\n{question}", working, expected)


def demo_tasks(count: int, first: int = 0) -> list[DemoTask]:
    """Make distinct tasks that take the tags in turn. Every call gives the same ones."""
    return [_task(TAGS[case % len(TAGS)], case) for case in range(first, first + count)]


def recognise(prompt: str) -> DemoTask | None:
    """Find the demo task with this prompt. Its first line seeds the rest, so nothing has to be stored."""
    found = _CASE.match(prompt)
    if not found or found[1] not in _KINDS:
        return None
    task = _task(found[1], int(found[2]))
    return task if task.prompt == prompt else None
