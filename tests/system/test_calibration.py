"""Refit from the starting values with each fold held out, and hold the accuracy gates."""

import pytest

from models.catalogue.shipped import shipped_table
from scripts.calibration import accuracy, collective_fit, serving_fit
from scripts.calibration.serving_rows import read_rows
from tests.support.outside import shared_data

pytestmark = [pytest.mark.system, pytest.mark.timeout(1200)]

GATES = {"throughput": (8.5, 24.5), "tpot": (8.8, 27), "ttft": (24.5, 72)}
RECENT_GATES = {"throughput": (15, 42), "tpot": (12, 35)}


def test_held_out_folds_meet_the_gates_and_give_the_shipped_ranges():
    rows = read_rows(shared_data())
    wires = collective_fit.fit(collective_fit.read_sweeps(shared_data()))
    held_out = serving_fit.held_out(rows, wires, lambda row: row.fold)

    for metric, error in accuracy.errors(rows, held_out, "core").items():
        assert error.median <= GATES[metric][0] and error.p90 <= GATES[metric][1], metric
    for metric, (median, p90) in RECENT_GATES.items():
        error = accuracy.errors(rows, held_out, "2026")[metric]
        assert error.median <= median and error.p90 <= p90, metric
        share, width = accuracy.coverage(rows, held_out, "2026", metric)
        assert share >= 0.7 and width <= 2, metric
    assert accuracy.errors(rows, held_out, "fabric studies, several GPUs")["throughput"].median <= 25
    assert all(accuracy.layout_rankings(rows, held_out, apart=1.1))
    for kind, ranges in accuracy.ranges(rows, held_out).items():
        assert shipped_table("fitted", "ranges")[kind]["throughput"] == pytest.approx(
            ranges["throughput"], rel=0.1
        )
