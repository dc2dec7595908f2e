"""`POST /v1/feedback`: the application's own accept or reject. Any process can take it for any task."""

import re
import time

from msgspec import Struct, ValidationError, convert

from router.ledger.schema.rows import FeedbackRow
from router.protocols.documents import Document, MalformedError, read_json
from router.proxy.observations.storing import stored_by
from router.proxy.state import State

MAX_REASON_CHARACTERS = 1000
_SHAPE = 'Send {"task_id": "the reply\'s x-breakeven-task header", "accepted": true or false}.'


class Feedback(Struct, forbid_unknown_fields=True):
    task_id: str
    accepted: bool
    reason: str | None = None


async def take_feedback(state: State, body: bytes) -> Document:
    try:
        feedback = convert(read_json(body), Feedback)
    except ValidationError as error:
        raise MalformedError(f"{error}. {_SHAPE}") from None
    if not re.fullmatch("[0-9a-f]{28}", feedback.task_id):
        raise MalformedError(f"That is not a task's id. {_SHAPE}")
    reason = feedback.reason and feedback.reason[:MAX_REASON_CHARACTERS]
    row = FeedbackRow(
        task_id=feedback.task_id, written_at=time.time(), accepted=feedback.accepted, reason=reason
    )
    await stored_by(lambda: state.journal.store([row]))
    state.metrics.feedback(str(feedback.accepted).lower()).inc()
    return {"task_id": feedback.task_id, "recorded": True}
