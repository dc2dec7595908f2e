"""An estimate with its lower and upper bounds."""

from models.frozen import Frozen


class Interval(Frozen):
    value: float
    low: float
    high: float
