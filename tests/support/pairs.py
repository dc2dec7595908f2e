"""Simulated pairs, in order of time."""

import numpy as np

from models.statistics.standing import Pairs


def drawn(*stretches, seed=0, turns=1, earlier=0):
    """Each stretch is (pairs, the candidate's acceptance). The baseline's is 0.9; they mostly miss alike."""
    draw = np.random.default_rng(seed)
    accuracy = np.concatenate([np.full(count, share) for count, share in stretches])
    hard, own = draw.random((2, len(accuracy)))
    own = np.where(draw.random(len(accuracy)) < 0.8, hard, own)
    columns = (np.arange(len(accuracy), dtype=np.uint64), hard < 0.9, own < accuracy)
    return Pairs(*(np.repeat(column, turns) for column in columns), earlier)
