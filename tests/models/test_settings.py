"""Settings are checked at once, by name, and before anything large is allocated."""

import inspect
import tracemalloc

import numpy as np
import pytest

import fastrnn as fr
from tests.registry import every_learner

ELMAN, FEEDBACK = fr.Elman(2, 3), fr.OutputFeedback(1, 3)
FIRST_ARGUMENT = {
    **dict.fromkeys([fr.Elman, fr.LSTM, fr.GRU, fr.OutputFeedback, fr.Forecaster], 2),
    **dict.fromkeys([fr.WOGD, fr.RTRL, fr.TBPTT, fr.EKF], ELMAN),
    fr.RAGD: FEEDBACK,
}


@pytest.mark.parametrize("kind", FIRST_ARGUMENT)
@pytest.mark.parametrize("bad", [-1, np.nan, "nonsense", [[1, 2, 3]], 1j, object()])
def test_every_setting_refuses_nonsense_by_name(kind, bad):
    first, *others = inspect.signature(kind).parameters
    for name in (first, *others):
        with pytest.raises(ValueError, match=name):
            kind(**{first: FIRST_ARGUMENT[kind], name: bad})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fr.WOGD(FEEDBACK), "trains Elman, LSTM and GRU.*use RAGD, RTRL, TBPTT or EKF"),
        (lambda: fr.RAGD(ELMAN), "trains OutputFeedback.*use WOGD, RTRL, TBPTT or EKF"),
        (lambda: fr.WOGD(ELMAN, window=0), "window"),
        (lambda: fr.WOGD(ELMAN, window=2.5), "window"),
        (lambda: fr.WOGD(ELMAN, dtype="float16"), "dtype"),
        (lambda: fr.WOGD(ELMAN, weights={"W": np.eye(3)}), r"keys \['W', 'U', 'C'\]"),
        (lambda: fr.EKF(FEEDBACK, weights={"W": [[0]], "V": [[0]]}), r"'W'.*shape \(3, 5\)"),
        (lambda: fr.EKF(FEEDBACK, weights=spoiled(FEEDBACK)), "must be finite"),
        (lambda: fr.Elman(0, bias=False), "nothing drives"),
        (lambda: fr.OutputFeedback(1, output_taps=(0,)), "output_taps"),
        (lambda: fr.OutputFeedback(1, input_taps=(1, 1)), "twice"),
    ],
)
def test_a_senseless_combination_names_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def spoiled(network):
    return {name: matrix * np.nan for name, matrix in fr.EKF(network).weights.items()}


@pytest.mark.parametrize(
    "build",
    [
        lambda: fr.Elman(1, 10**6),
        lambda: fr.WOGD(fr.Elman(1, 2048), window=10**7),
        lambda: fr.WOGD(fr.LSTM(100_000, 2048)),
        lambda: fr.TBPTT(fr.OutputFeedback(1, 2048), depth=10**7),
        lambda: fr.RTRL(fr.LSTM(100, 2048)),
        lambda: fr.RTRL(fr.OutputFeedback(100_000, 2048)),
        lambda: fr.EKF(fr.Elman(1000, 100), decoupled=False),
        lambda: fr.EKF.fast(fr.LSTM(4, 2048)),
        lambda: fr.EKF(fr.LSTM(4, 2048)),
        lambda: fr.WOGD.fast(fr.Elman(100_000, 8)),
        lambda: fr.RAGD(fr.OutputFeedback(1, 2048, 100_000)),
        lambda: fr.RAGD(FEEDBACK, trace=10**12),
        lambda: fr.Forecaster(10**6),
        lambda: fr.Forecaster(horizon=10**9),
    ],
)
def test_a_model_too_large_is_refused_before_it_is_allocated(build):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"limit is 2 GiB|must be an integer from"):
            build()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


@pytest.mark.parametrize("kind", [fr.WOGD, fr.RAGD, fr.RTRL, fr.TBPTT, fr.EKF, fr.Forecaster])
def test_every_argument_but_the_first_state_is_kept_and_is_read_only(kind):
    model = kind(FIRST_ARGUMENT[kind])
    names = [n for n in inspect.signature(kind).parameters if n not in ("weights", "scaling")]
    assert list(model._settings) == names
    for name in names:
        with pytest.raises(AttributeError):
            setattr(model, name, 1)


def test_a_subclass_may_hide_a_setting_and_it_is_still_checked():
    class Mine(fr.WOGD):
        window = "mine"

    assert Mine(ELMAN, window=np.int8(7))._settings["window"] == 7
    with pytest.raises(ValueError, match="window"):
        Mine(ELMAN, window=0)


@every_learner
def test_a_repr_builds_the_same_model(case):
    model = case.make(seed=4)
    twin = eval(repr(model), {name: getattr(fr, name) for name in fr.__all__})
    assert twin._settings == model._settings


def test_a_repr_shows_only_what_was_chosen():
    assert repr(fr.WOGD(ELMAN, window=7)) == f"WOGD({ELMAN!r}, window=7)"
