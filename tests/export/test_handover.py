"""One state predicts with the weights that another has learned."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastrnn._saving import files
from tests.agreement import assert_close
from tests.registry import CASES, snapshot

from .support import Exported, assert_has_taken, needs

pytestmark = [needs("cc"), pytest.mark.filterwarnings("ignore:.*taken as missing")]


@pytest.fixture(
    scope="module",
    params=[
        "ragd-delay",
        *(
            pytest.param(name, marks=pytest.mark.exhaustive)
            for name in ("wogd-taps-delay", "wogd-preconditioned", "ekf-fast", "wogd-long-taps")
        ),
    ],
)
def export(request, tmp_path_factory):
    case = CASES[request.param]
    return Exported(case.make(scale=True), tmp_path_factory.mktemp("export")), case


def learned(export):
    """The rows, and a state that took the weights early on, and one that went on.

    The units of every column change after that.
    """
    exported, case = export
    X, y = case.rows(1200)
    growth = np.where(np.arange(1200) < 150, 1.0, 4.0)
    X, y = (300 + 20 * growth * X.T + 90 * growth).T, (5 * growth * y.T - 20 * growth).T
    taker, source = exported.start(), exported.start()
    assert exported.run(source, X[:150], y[:150])[0] == 0
    exported.take_weights(taker, source)
    assert exported.run(taker, X[-30:])[0] == exported.run(source, X[150:], y[150:])[0] == 0
    return exported, X, y, taker, source


def test_the_sequence_goes_on_in_the_new_units(export):
    exported, X, _, taker, source = learned(export)
    before, expected = exported.back(taker), exported.back(source)
    assert all((before.scaling[n] != expected.scaling[n]).any() for n in before.scaling)
    exported.predict(taker, X[0])  # with the old weights, so it must not be reused
    untouched = source.copy()
    exported.take_weights(taker, source)

    assert_array_equal(source, untouched)
    assert_has_taken(exported.back(taker), expected)
    assert exported.count("n_rows", taker) == 30
    expected.reset_state(state=before.state)
    assert_close(exported.run(taker, X[:40])[1], expected.run(X[:40]))


def test_the_fence_and_the_limits_come_too(export):
    exported, X, y, taker, source = learned(export)
    exported.run(source, X[:8], y[:8] + 8 * np.nanstd(y[150:]))  # a surprise
    exported.take_weights(taker, source)
    # From well inside the fence to beyond it.
    rows = X[150:].mean() + np.outer(np.geomspace(1, 500, 60), X[150:].std(axis=0))
    for state in taker, source:
        exported.call("reset", state)
    ignored = exported.count("n_ignored", source)
    assert_array_equal(exported.run(taker, rows)[1], exported.run(source, rows)[1])
    assert exported.count("n_ignored", taker) == exported.count("n_ignored", source) - ignored > 0


def test_a_taker_that_goes_on_to_learn_keeps_the_scaling(export):
    exported, X, y, _, source = learned(export)
    exported.take_weights(taker := exported.start(), source)
    for state in taker, source:
        exported.run(state, X[-20:], y[-20:])
    for name, values in exported.back(source).scaling.items():
        assert exported.back(taker).scaling[name] == pytest.approx(values, rel=0.1)


def test_nothing_is_taken_from_itself_or_from_a_state_that_has_diverged(export):
    exported, _, _, taker, source = learned(export)
    places = files.read(exported.folder / "net.layout")[0]["layout"]["places"]
    source[places["has_diverged"][0]] = 1
    before = snapshot(exported.back(taker))
    for other in taker, source:
        exported.take_weights(taker, other)
        assert snapshot(exported.back(taker)) == before
