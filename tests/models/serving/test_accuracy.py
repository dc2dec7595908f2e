"""The shipped constants against the measurements. tests/system/test_calibration.py holds folds out."""

import pytest

from models.fabric.wiring.collectives import fitted_constants
from models.serving.studies.prediction import predict
from scripts.calibration import accuracy, collective_fit
from scripts.calibration.bounds import BOUNDS
from scripts.calibration.serving_rows import Table, read_rows
from tests.support.outside import shared_data
from tests.support.replicas import CATALOGUE


@pytest.fixture(scope="module")
def rows():
    return read_rows(shared_data())


@pytest.fixture(scope="module")
def predicted(rows):
    return Table(rows).predicted(fitted_constants())


@pytest.fixture(scope="module")
def sweeps():
    return collective_fit.read_sweeps(shared_data())


def test_at_most_124_constants_within_their_bounds():
    constants = fitted_constants()
    assert constants.keys() == BOUNDS.keys()
    assert len(constants) <= 124
    assert [name for name, bound in BOUNDS.items() if not bound.low <= constants[name] <= bound.high] == []


def test_predict_refuses_nothing_that_ran_and_computes_what_calibration_does(rows, predicted):
    by_length = sorted(
        enumerate(rows), key=lambda each: each[1].case.input_tokens + each[1].case.output_tokens
    )
    longest = {(row.replica, row.case.load): index for index, row in by_length}
    for index in longest.values():
        found = predict(rows[index].case, CATALOGUE)
        assert found.reason is None
        assert (found.output_tok_s_total, found.tpot_ms, found.ttft_ms) == pytest.approx(
            tuple(predicted[index])
        )


def test_the_shipped_constants_fit_the_rows(rows, predicted):
    core = accuracy.errors(rows, predicted, "core")
    assert core["throughput"].median < 8 and core["tpot"].median < 8 and core["ttft"].median < 23
    assert accuracy.errors(rows, predicted, "fabric studies, several GPUs")["throughput"].median < 10


@pytest.mark.parametrize("selection", ["2026", "bursts of 2026 (never fitted)"])
def test_the_stated_range_holds_most_rows(rows, predicted, selection):
    assert accuracy.coverage(rows, predicted, selection, "throughput").share >= 0.7


def test_tensor_and_pipeline_layouts_rank_as_measured(rows, predicted):
    in_order = accuracy.layout_rankings(rows, predicted, apart=1.05)
    assert len(in_order) > 50 and all(in_order)


@pytest.mark.parametrize("engine_kernels", [False, True])
def test_nvswitch_collectives_from_the_catalogue_alone(sweeps, engine_kernels):
    chosen = [each for each in sweeps if each.kind == "switched" and each.engine_kernels == engine_kernels]
    error = accuracy.error_of(collective_fit.formula_ratios(chosen, fitted_constants()))
    assert error.median <= 20 and error.p90 <= 50


def test_collectives_from_a_curve_with_each_point_held_out(sweeps):
    error = accuracy.error_of(collective_fit.curve_ratios(sweeps))
    assert error.median <= 5 and error.p90 <= 20
