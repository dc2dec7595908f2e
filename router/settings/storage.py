"""`[storage]`: what the ledger keeps, for how long, and how an object store is reached."""

import re
from collections.abc import Mapping

from pydantic import Field, field_validator

from models.frozen import Frozen
from router.settings.field_types import ConfigPath

MAX_KEEP_DAYS = 36_500


class Storage(Frozen):
    text: bool = True
    """Keep the prompts and answers of sampled tasks. Without them, `grade` and `label` have nothing to
    read."""
    text_despite_store_false: bool = False
    """Also keep the text of requests that say `store: false`. By default they are copied and graded, but
    their text is not kept."""
    redact: tuple[str, ...] = ()
    """Python regular expressions. What they match is replaced before text is stored, or sent to a candidate
    or a judge. The baseline gets the request as it came. A pattern may span a key and its value, and the
    whole value is then replaced. A call id or tool name that matches becomes a digest, so that calls and
    results still pair up. A text that takes the patterns over 10 seconds of CPU, plus 10 for each MiB, is
    neither copied nor stored, so avoid nested repeats such as `(a+)+`. With this set, only the judge's
    reasons quote any text, because a shortened quotation could escape a pattern."""
    redact_with: str = "[redacted]"
    """The literal text that replaces each match."""
    keep_text_days: int | None = Field(default=None, ge=1, le=MAX_KEEP_DAYS)
    """Delete prompts and answers, and what errors and reasons quote of them, after this many whole UTC days.
    By default they are never deleted. Running writers prune once a day. A row's age is its own time, so an
    imported log is as old as its timestamps."""
    keep_figures_days: int | None = Field(default=None, ge=1, le=MAX_KEEP_DAYS)
    """Delete tasks, with their attempts, grades, feedback, labels and text, after this many whole UTC days.
    Sweeps, drills and the record of runs stay."""
    seal_after_s: float = Field(default=30, ge=0.5, le=3600)
    """The age at which a journal is sealed into a Parquet segment; a large one is sealed sooner. Other
    machines and plain DuckDB clients see only sealed rows."""
    local_folder: ConfigPath | None = None
    """The folder where this machine keeps the journals and the mirror of an `s3://` ledger. The default is
    under `.breakeven` beside the config. It must outlive the process, or rows not yet uploaded are lost. A
    machine that reads, prunes, pays for copies or takes observations needs room there for the whole
    ledger."""
    s3_endpoint: str | None = Field(default=None, pattern=r"^https?://[^\s/@]+(/\S*)?$")
    """The URL of an S3-compatible store. The default is `AWS_ENDPOINT_URL`, or else Amazon S3."""
    s3_region: str | None = None
    """The bucket's region. The default is `AWS_REGION`, or else us-east-1."""
    s3_machine_role: bool = False
    """Where `AWS_ACCESS_KEY_ID` is not set, use the role of the AWS instance, task or pod."""

    def keeps_text_of(self, body: Mapping[str, object]) -> bool:
        """Tell whether the text of the request with this body may be stored."""
        return self.text and (body.get("store") is not False or self.text_despite_store_false)

    @field_validator("redact")
    @classmethod
    def _patterns_compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                matches_nothing = re.fullmatch(pattern, "")
            except (re.error, OverflowError) as error:
                raise ValueError(
                    f"{pattern!r} is not a regular expression ({error}). "
                    "Put a backslash before a special character, and the pattern in single quotes."
                ) from None
            if matches_nothing:
                raise ValueError(f"{pattern!r} matches empty text. Use + in place of * or ?.")
        return patterns
