import json

from router.ledger.schema.rows import TextRow
from router.ledger.scrubbing import scrubbed_text_line
from router.ledger.text_writer import TextWriter
from router.privacy.scrubber import Scrubber
from tests.support.ledgers import NOON

KEY = "sk-" + "a1" * 20


def test_a_batch_is_written_as_its_rows_would_be_alone_each_by_its_own_scrubber():
    answers = ["plain", f"my {KEY}", "half \ud83d", "PIN 1234", "x" * 70_000, *["y" * 60_000] * 6, "PIN 5678"]
    queued = [
        (
            TextRow(task_id=f"{at:02}", written_at=NOON, answer=answer),
            Scrubber((r"\d{4}",) if at == 3 else ()),
        )
        for at, answer in enumerate(answers)
    ]
    lines, dropped = [], []
    writer = TextWriter(lines.extend, dropped.append)
    for row, scrubber in queued:
        writer.queue(row, scrubber, gather_s=0.05)
    writer.wait()
    writer.close()
    assert sorted(lines) == [scrubbed_text_line(*each) for each in queued]
    assert (dropped, writer.queued_rows, writer.queued_characters) == ([], 0, 0)


def test_a_field_that_a_later_one_of_its_name_hides_is_not_stored():
    row = TextRow(task_id="a", written_at=NOON, request_json=f'{{"user": "{KEY}", "user": "me"}}')
    assert json.loads(scrubbed_text_line(row, Scrubber()))["request_json"] == '{"user":"me"}'
