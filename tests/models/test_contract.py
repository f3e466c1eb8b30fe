"""What every model promises."""

import copy
import gc
import pickle
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._kernels.stream import LEARN, STEP
from tests.registry import cases, every_learner, every_model, learning, snapshot, with_inputs


def through_a_file(model, folder):
    model.save(folder / "model")
    return fr.load(folder / "model")


COPIERS = [
    through_a_file,
    lambda model, _: pickle.loads(pickle.dumps(model)),
    lambda model, _: copy.deepcopy(model),
    lambda model, _: copy.copy(model),
]


class TestEveryPathAgrees:
    @every_model
    def test_step_equals_run(self, case):
        X, y = case.rows(150)
        stepped, whole = case.make(), case.make()
        assert_array_equal([stepped.step(*row) for row in zip(X, y, strict=True)], whole.run(X, y))
        assert snapshot(stepped) == snapshot(whole)
        assert whole.n_rows == 150

    @every_model
    def test_chunks_and_copies_resume_exactly(self, case, tmp_path):
        X, y = case.rows(300)
        whole, model, pieces = case.make(), case.make(), []
        for i, rows in enumerate(np.split(np.arange(300), [0, 1, 2, 7, 8, 40, 41, 133, 250])):
            pieces.append(model.run(X[rows], y[rows]))
            original, model = model, COPIERS[i % len(COPIERS)](model, tmp_path)
            assert repr(model) == repr(original)
            original.run(X[:3], y[:3])
        assert_array_equal(np.concatenate(pieces), whole.run(X, y))
        assert snapshot(model) == snapshot(whole)

    @every_model
    def test_predict_foretells_step_and_changes_nothing(self, case):
        X, y = case.rows(60)
        model, expected = case.make(), case.make().run(X, y)
        for t in range(60):
            before = snapshot(model)
            assert_array_equal(model.predict(X[t]), expected[t])
            if t % 2:
                model.predict(X[t] + 1)
            assert snapshot(model) == before
            assert_array_equal(model.step(X[t], y[t]), expected[t])

    @every_model
    def test_a_repeated_row_is_predicted_afresh(self, case):
        X, y = case.rows(20)
        model, plain = case.make(), case.make()
        for disturb in (lambda m: m.run(X, y), lambda m: m.reset_state(), lambda m: m.step(X[0])):
            model.predict(X[0])
            disturb(model), disturb(plain)
            assert_array_equal(model.step(X[0], y[0]), plain.step(X[0], y[0]))

    @every_model
    def test_scratch_memory_carries_nothing_between_rows(self, case):
        X, y = case.rows(80)
        model, other, expected = case.make(), case.make(seed=1), case.make().run(X, y)
        for t in range(80):
            other.step(X[-t], y[-t])
            model._handle.memory.scratch[...] = other._handle.memory.scratch
            assert_array_equal(model.step(X[t], y[t]), expected[t])


class TestCausality:
    @learning
    def test_no_prediction_sees_its_own_or_a_later_target(self, case):
        X, y = case.rows(120)
        altered = np.concatenate([y[:80], case.rows(40, seed=1)[1][::-1]])
        first, second = case.make().run(X, y), case.make().run(X, altered)
        assert_array_equal(first[:81], second[:81])
        assert not np.array_equal(first[81:], second[81:])

    @every_model
    def test_one_seed_governs_all_randomness(self, case):
        X, y = case.rows(200)
        before = pickle.dumps(np.random.get_state())  # noqa: NPY002
        runs = [case.make(seed=seed).run(X, y) for seed in (3, 3, 4)]
        assert_array_equal(runs[0], runs[1])
        assert not np.array_equal(runs[0], runs[2])
        assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002

    @every_learner
    def test_weights_rest_without_a_target_or_learning(self, case):
        X, y = case.rows(40)
        model = case.make()
        model.run(X, y)
        before = model.weights
        model.run(X), model.run(X, y, learn=False), model.step(X[0], y[0], learn=False)
        model.step(X[0], [np.nan] * case.n_outputs)
        model.reset_state()
        np.testing.assert_equal(model.weights, before)
        assert model.n_rows == 122

    @every_learner
    def test_reset_state_leaves_a_fresh_sequence(self, case):
        X, y = case.rows(40)
        model = case.make()
        model.run(X, y)
        model.reset_state()
        radius = {"max_norm": np.inf} if isinstance(model, fr.WOGD) else {}
        loss = {"loss": "cross_entropy"} if case.labels else {}
        fresh = type(model)(
            model.network, weights=model.weights, dtype=model.dtype, **radius, **loss
        )
        assert_array_equal(model.run(X[:3]), fresh.run(X[:3]))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "list": lambda a: a.tolist(),
    "integers": lambda a: a.astype(np.int16),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: a.astype(object),
    "read-only": read_only,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    "nullable": lambda a: (pd.DataFrame(a) if a.ndim == 2 else pd.Series(a)).astype("Float64"),
}


class TestArguments:
    @every_model
    def test_any_container_gives_the_same_answers(self, case):
        X, y = (np.nan_to_num(np.round(a)) for a in case.rows(30))
        if case.labels:
            y.reshape(30, -1)[:, 0] += y.reshape(30, -1).sum(axis=1) == 0
        expected = case.make().run(X, y)
        for name, form in FORMS.items():
            assert_array_equal(case.make().run(form(X), form(y)), expected, err_msg=name)
            model, targets = case.make(), y.reshape(30, -1)
            stepped = [model.step(form(X[t]), form(targets[t])) for t in range(30)]
            assert_array_equal(stepped, expected, err_msg=name)

    @every_model
    def test_none_and_nan_both_mean_a_missing_target(self, case):
        X, y = case.rows(30)
        expected, model = case.make().run(X, y), case.make()
        with_none = np.where(np.isnan(y), None, y).tolist()
        assert_array_equal(case.make().run(X, with_none), expected)
        assert_array_equal(case.make().run(X, np.ma.masked_invalid(y)), expected)
        stepped = [model.step(X[t], None if np.isnan(y[t]).all() else y[t]) for t in range(30)]
        assert_array_equal(stepped, expected)

    @every_model
    def test_the_callers_arrays_are_neither_written_nor_kept(self, case):
        X, y = case.rows(30)
        model = case.make()
        results = [model.run(X, y), model.step(X[0], y[0]), model.predict(X[1])]
        kept = copy.deepcopy(results)
        np.testing.assert_equal((X, y), case.rows(30))
        model.run(X, y), model.step(X[2], y[2])
        np.testing.assert_equal(results, kept)
        references = weakref.ref(X), weakref.ref(y)
        del X, y
        assert [reference() for reference in references] == [None, None]

    @every_model
    def test_results_have_the_shape_of_the_targets(self, case):
        X, y = case.rows(5)
        model, columns = case.make(), y.reshape(5, -1)
        assert model.run(X, y).shape == model.run(X).shape == y.shape
        assert model.run(X, columns).shape == columns.shape
        assert model.run(X[:0], y[:0]).shape == y[:0].shape
        for guess in (model.predict(X[0]), model.step(X[0], y[0])):
            assert type(guess) is float if case.n_outputs == 1 else guess.shape == y.shape[1:]

    @with_inputs
    def test_pandas_keeps_its_index_and_columns_are_matched(self, case, tmp_path):
        X, y = case.rows(10)
        index = pd.date_range("2020-01-01", periods=10)
        X = pd.DataFrame(X, index).add_prefix("x")
        y = pd.Series(y, index, name="y") if y.ndim == 1 else pd.DataFrame(y, index).add_prefix("y")
        model = case.make()
        guesses = model.run(X, y)
        assert type(guesses) is type(y)
        assert guesses.index.equals(index)
        assert (guesses - y).shape == y.shape
        model = through_a_file(model, tmp_path)
        model.step(X.iloc[0], y.iloc[0])
        renamed = X.rename(columns={"x0": "other"})
        for call in (lambda: model.run(renamed, y), lambda: model.predict(renamed.iloc[0])):
            with pytest.raises(ValueError, match=r"'other'.*'x0'"):
                call()
        with pytest.raises(ValueError, match="different indexes"):
            model.run(X, y[::-1])

    @every_model
    def test_wrong_shapes_are_named_and_change_nothing(self, case):
        X, y = case.rows(10)
        model = case.make()
        model.run(X, y)
        before, wide = snapshot(model), np.zeros((10, 5))
        for call, message in [
            (lambda: model.run(wide, y), "X must have shape"),
            (lambda: model.run(X, wide), "y must have shape"),
            (lambda: model.run(X, y[:9]), "10 for X and 9 for y"),
            (lambda: model.run(X, y, steps=3), "3 for steps"),
            (lambda: model.run(), "X is required|X, y or steps"),
            (lambda: model.run([[0.0], [0.0, 1.0]], y), "X has rows of different lengths"),
            (lambda: model.run(X, y + 1j), "y must hold real numbers"),
            (lambda: model.step(wide[0], y[0]), "x must be one row"),
            (lambda: model.step(X[0], wide[0]), "y must be one row"),
            (lambda: model.step(X[0], "1.5"), "y has '1.5'"),
            (lambda: model.predict(wide), "x must be one row"),
            (lambda: model.reset_state(outputs=wide), "outputs"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
            assert snapshot(model) == before

    @cases(lambda case: case.n_inputs and not case.raw)
    @pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
    def test_a_bad_value_is_located_and_changes_nothing(self, case, bad):
        X, y = case.rows(50_000)
        model, column = case.make(), case.n_inputs - 1
        before, spoiled = snapshot(model), X.copy()
        spoiled[49_998, column] = bad
        with pytest.raises(ValueError, match=f"X has {bad} at row 49998, column {column}"):
            model.run(spoiled, y)
        with pytest.raises(ValueError, match=f"x has {bad} at row 0, column {column}"):
            model.step(spoiled[49_998], y[0])
        if case.learns:
            y.reshape(len(y), -1)[7, 0] = np.inf
            with pytest.raises(ValueError, match="y has inf at row 7, column 0"):
                model.run(X, y)
        assert snapshot(model) == before

    @every_learner
    def test_settings_and_weights_are_read_only(self, case):
        model = case.make()
        for name in ("n_rows", "weights", "network", "seed", "dtype"):
            with pytest.raises(AttributeError):
                setattr(model, name, 1)
        with pytest.raises(ValueError, match="read-only"):
            model.weights["W"][...] = 0


class TestDivergence:
    @every_model
    @pytest.mark.filterwarnings("ignore:a value more than")
    @pytest.mark.parametrize("scale", [1e10, 1e30, 1e160, 1e307])
    def test_huge_data_gives_finite_answers_or_an_error(self, case, scale):
        X, y = case.rows(200)
        X, y = X * scale, y if case.labels else y * scale
        try:
            assert np.isfinite(case.make().run(X, y)).all()
        except fr.DivergenceError as error:
            assert not case.raw
            assert len(error.predictions) == error.row  # noqa: PT017
            assert np.isfinite(error.predictions).all()  # noqa: PT017
        except ValueError as error:
            assert "finite in float32" in str(error)  # noqa: PT017

    def test_the_error_carries_the_row_and_the_predictions_so_far(self):
        def make():
            return fr.RTRL(fr.Elman(1, 3), lr=50.0)

        X = np.linspace(1, 2, 2000)
        with pytest.raises(FloatingPointError, match=r"diverged at row \d+.*lower lr") as caught:
            make().run(X, X)
        error, model = pickle.loads(pickle.dumps(caught.value)), make()
        assert_array_equal(model.run(X[: error.row], X[: error.row]), error.predictions)
        with pytest.raises(fr.DivergenceError) as again:
            model.step(X[error.row], X[error.row])
        assert again.value.row == error.row > 0
        with pytest.raises(fr.DivergenceError):
            copy.deepcopy(model).predict(1.0)


class TestEndlessStreams:
    @every_model
    def test_memory_is_flat(self, case):
        X, y = case.rows(500)
        model = case.make()
        model.run(X, y)
        tracemalloc.start()
        held = []
        for _ in range(2):  # in the first round, Python without a GIL fills buffers of its own
            for t in range(500):
                model.step(X[t], y[t])
            model.run(X, y)
            getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert held[1] - held[0] < 2000

    @every_model
    def test_long_runs_of_zeros_stay_finite(self, case):
        X, y = case.rows(100)
        model = case.make()
        model.run(X, y)
        quiet = np.zeros((20_000, case.n_outputs))
        quiet[:, 0] = case.labels
        assert np.isfinite(model.run(np.zeros((20_000, case.n_inputs)), quiet)).all()
        assert np.isfinite(model.run(X, y)).all()
        assert np.float64(1e-308) / 4 > 0, "the caller's denormals are still flushed"

    @every_model
    def test_an_interrupt_leaves_a_whole_model(self, case, interrupt_when):
        X, y = case.rows(400_000)
        model, twin = case.make(), case.make()
        model.predict(X[0])
        with interrupt_when(lambda: model.n_rows), pytest.raises(KeyboardInterrupt):
            model.run(X, y)
        assert 0 < model.n_rows < len(X)
        twin.run(X[: model.n_rows], y[: model.n_rows])
        assert snapshot(model) == snapshot(twin)

    @every_model
    def test_threads_on_one_model_take_whole_turns(self, case):
        X, y = (np.repeat(np.nan_to_num(a[:1]), 200, axis=0) for a in case.rows(1))
        model, twin = case.make(), case.make()

        def work():
            for t in range(200):
                model.predict(X[t] + 1), model.step(X[t], y[t])
            model.run(X, y)

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for _ in range(6):
            twin.run(X, y)
        assert snapshot(model) == snapshot(twin)

    def test_other_threads_run_during_a_compiled_call(self):
        model = fr.WOGD(fr.Elman(1, 7), window=2000)
        n_rows = model._handle.memory[model._handle.root.n_rows]
        model.predict(0.0)
        rows = np.random.default_rng(0).uniform(-1, 1, (3, 5000))
        arguments = (*(row.ctypes.data for row in rows), 5000, STEP | LEARN)
        seen = set()
        for _ in range(5):  # a busy machine may hold this thread up for the whole of one call
            call = threading.Thread(target=model._handle.call, args=arguments)
            call.start()
            while call.is_alive():
                seen.add(int(n_rows) % 5000)
                time.sleep(0.0005)
            if seen - {0}:
                break
        assert seen - {0}

    def test_a_progress_bar_goes_to_standard_error(self, capsys):
        fr.WOGD(fr.Elman(1, 7)).run(np.zeros(300), progress=True)
        out, err = capsys.readouterr()
        assert not out
        assert "300/300" in err
