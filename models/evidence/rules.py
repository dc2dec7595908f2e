"""What an option must achieve to be justified. An experiment inherits these keys."""

import datetime
from typing import Self

from pydantic import Field, field_validator, model_validator

from models.frozen import Frozen


class Period(Frozen):
    start: datetime.datetime
    """The first moment that is left out. It is in UTC unless it names an offset."""
    end: datetime.datetime
    """The first moment that counts again."""
    reason: str = ""
    """Why it is left out. Reports show this."""

    @field_validator("start", "end")
    @classmethod
    def _in_utc(cls, moment: datetime.datetime) -> datetime.datetime:
        return moment.astimezone(datetime.UTC) if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must be after start")
        return self


class Rules(Frozen):
    quality_margin: float = Field(default=0.02, ge=0, le=1)
    """How far a candidate's acceptance may fall below the baseline's, as a share: 0.02 is 2 points."""
    required_saving: float = Field(default=0, ge=0, lt=1)
    """The share by which an option must undercut the API: 0.2 for 20%."""
    alpha: float = Field(default=0.05, ge=1e-6, le=0.5)
    """The chance that an interval ever misses the truth, however often you look."""
    excluded_periods: tuple[Period, ...] = ()
    """Times left out of the paired sample, such as an outage of the trial node."""
    api_excluded: bool = False
    """Private weights or data rules forbid managed APIs. The verdict then shows the premium paid for that."""
    ruled_out_hosts: tuple[str, ...] = ()
    """Hosts that you will not use, by provider or endpoint name. Any other cheaper host blocks a purchase
    until it has failed. "*" rules out every provider in the price list that is not a candidate."""
