"""The program check, which asks the user's own program whether an answer is acceptable."""

import os
import shutil
from itertools import count

from models.errors import InputError
from router.checks.check_input import CheckFinding, CheckInput, as_text, found
from router.processes.pipe import LinePipe, PipeError
from router.processes.slots import shared_slots
from router.settings.checks import Program
from router.settings.settings import Settings

MAX_REASON_CHARS = 500


class ProgramCheck:
    def __init__(self, check: Program, settings: Settings) -> None:
        name = check.command[0]
        if not check.folder.is_dir():
            raise InputError(f"{check.folder} is not a folder. Correct `folder`.")
        if shutil.which(str(check.folder / name) if "/" in name else name) is None:
            raise InputError(
                f"{name!r} is not a program that can be run. Give each word apart, as in "
                'command = ["python3", "grade.py"], or make the file executable and write ["./grade.py"].'
            )
        self._timeout_s = check.timeout_s
        self._pipe = LinePipe(
            check.command,
            folder=check.folder,
            environment=_without_keys(check, settings),
        )
        self._slots, self._processes = shared_slots((check.command, check.folder)), check.processes
        self._ids = count(1)

    async def run(self, case: CheckInput) -> CheckFinding:
        question = {
            "id": next(self._ids),
            "request": case.request.body,
            "api": case.request.api,
            "conversation": [message._asdict() for message in case.request.messages],
            "answer": case.reply.answer,
            "tool_calls": [call._asdict() for call in case.reply.tool_calls],
            "refusal": case.reply.refusal,
            "expected": case.expected,
            "tags": case.tags,
        }
        await self._slots.acquire(self._processes)
        try:
            return await self._pipe.ask(question, self._timeout_s, lambda reply: _read(reply, question["id"]))
        except PipeError as error:
            return CheckFinding("unavailable", f"the program {error}")
        finally:
            self._slots.release()

    async def aclose(self) -> None:
        await self._pipe.aclose()


def _without_keys(check: Program, settings: Settings) -> dict[str, str]:
    """Return the router's environment without its keys, under whichever names they are there."""
    keys, key_variables = settings.scrubber().keys, settings.key_variables
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in key_variables and not any(key in value for key in keys)
    }
    return environment | {name: value for name in check.pass_env if (value := settings.secret(name))}


def _read(reply: object, question_id: object) -> CheckFinding:
    match reply:
        # A stray line on stdout would otherwise give every later answer its neighbour's grade.
        case {"id": reply_id} if reply_id != question_id:
            raise PipeError("replied with the id of another question. Write one line for each")
        case {"id": _, "accepted": bool() | None as accepted, **rest}:
            reason = as_text(rest.get("reason") or "")[:MAX_REASON_CHARS]
            if accepted is None:
                return CheckFinding("lacking", f"the program gave no grade: {reason}".removesuffix(": "))
            return found(accepted, f"the program rejected it: {reason}".removesuffix(": "), content=True)
    raise PipeError('must reply like {"id": 1, "accepted": true, "reason": ""}, with the id it was given')
