"""`min` and `max` for floats and for numpy arrays.

The step and batch formulas use nothing else but operators, so calibration runs the very same functions on
numpy arrays of thousands of rows while the product runs them on floats without importing numpy.
A plan calls these a million times, so floats, which compare to True or False, skip the arithmetic.
"""


def larger(first: float, second: float) -> float:
    kept = first >= second
    return first if kept is True else second if kept is False else first * kept + second * (first < second)


def smaller(first: float, second: float) -> float:
    kept = first <= second
    return first if kept is True else second if kept is False else first * kept + second * (first > second)
