"""What the header promises, on this processor."""

import copy
import platform
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastrnn as fr
from fastrnn._saving import files
from tests.agreement import assert_close
from tests.cli.support import command
from tests.registry import CASES, frozen, snapshot

from .support import STRICT, Exported, needs, on_linux, printed_by

pytestmark = needs("cc")

LEARNER, FROZEN = CASES["wogd-fast"], frozen(fr.LSTM(1, 8), dtype="float32")

TWO_MODELS = """
#include <fenv.h>
#include <stdio.h>
#include "net.h"
#include "other.h"
#include "net.h"

static net_state first;
static other_state second;

int main(void) {
    net_real x[NET_N_INPUTS] = {0.5, -1}, y[NET_N_OUTPUTS] = {1, 1}, out[NET_N_OUTPUTS];
    other_real sample = 0.25f;
    volatile double small = 1e-300;
    net_init(&first);
    other_init(&second);
    fesetround(FE_UPWARD);
    if (net_run(&first, x, y, out, 1) || other_run(&second, &sample, NULL, &sample, 1)) return 1;
    if (fegetround() != FE_UPWARD || small * 1e-20 == 0) return 2;
    printf("%.17g %.17g %.9g", out[0], out[1], (double)sample);
    return 0;
}
"""

# Its answers must be those of the usual mode. 0 / 0 comes from the silence, and the last row holds
# a signalling NaN.
TRAPPING_HOST = """
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include "net.h"
#include "other.h"

static net_state state;
static other_state other;

int main(int argc, char **argv) {
    net_real x[NET_N_INPUTS] = {0}, y[NET_N_OUTPUTS] = {0}, out[NET_N_OUTPUTS];
    other_real signalling = __builtin_nansf("");
    if (argc > 1) feenableexcept(FE_ALL_EXCEPT), fesetround(FE_DOWNWARD);
    int traps = fegetexcept();
    net_init(&state);
    other_init(&other);
    for (int t = 0; t < 600; t++) {
        if (t >= 500) x[0] = t % 7, y[0] = t % 3;
        if (net_predict(&state, x, out) || net_run(&state, x, y, out, 1)) return 1;
    }
    if (other_run(&other, &signalling, NULL, &signalling, 1) != OTHER_REFUSED) return 2;
    if (fegetexcept() != traps || fetestexcept(FE_ALL_EXCEPT)) return 3;
    fedisableexcept(FE_ALL_EXCEPT);
    printf("%a %a", out[0], out[1]);
    return 0;
}
"""

CRASHING_HOST = """
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>
#include "net.h"

static net_state state;
static void *caller;

static void on_crash(int number) {
    void *frames[32];
    for (int n = backtrace(frames, 32); n--;)
        if (frames[n] == caller) _exit(0);
    _exit(number);
}

int main(void) {
    net_real out[NET_N_OUTPUTS];
    caller = __builtin_return_address(0);
    signal(SIGSEGV, on_crash);
    net_init(&state);
    return 1 + net_run(&state, NULL, NULL, out, 1);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("export") / "a new földer"


@pytest.fixture(scope="module")
def learner(folder):
    model = LEARNER.make()
    model.run(*LEARNER.rows(50, seed=1))
    before = snapshot(model)
    exported = Exported(model, folder)
    assert snapshot(model) == before
    return exported


@pytest.fixture(scope="module")
def network(folder, tmp_path_factory):
    """This one comes from the command line."""
    model, saved = FROZEN.make(), tmp_path_factory.mktemp("saved") / "model"
    model.save(saved)
    assert command("export", saved, folder, "--name", "other").code == 0
    return Exported(model, folder, "other", is_written=True)


@pytest.fixture(params=["learner", "network"])
def either(request):
    case = {"learner": LEARNER, "network": FROZEN}[request.param]
    exported = request.getfixturevalue(request.param)
    return exported, *(rows.astype(exported.model.dtype) for rows in case.rows(400))


def test_it_goes_on_as_python_does(either):
    exported, X, y = either
    state, twin = exported.start(), copy.deepcopy(exported.model)
    for targets in y, None, y:
        code, answers = exported.run(state, X, targets)
        assert code == 0
        assert_close(answers, twin.run(X, targets), twin.dtype)
    exported.call("reset", state)
    twin.reset_state()
    assert_close(exported.run(state, X, y)[1], twin.run(X, y), twin.dtype)


def test_a_prediction_changes_nothing_and_is_what_the_next_step_gives(either):
    exported, X, y = either
    state, expected = exported.start(), exported.run(exported.start(), X, y)[1]
    for row in range(30):
        exported.predict(state, X[-1])
        if row % 2:
            assert_array_equal(exported.predict(state, X[row])[1], expected[row])
        assert exported.count("n_rows", state) == exported.model.n_rows + row
        assert_array_equal(exported.run(state, X[[row]], y[[row]])[1], expected[[row]])
    assert exported.predict(state, X[0] * np.nan)[0] == exported.code("REFUSED")


def test_a_reset_forgets_the_last_prediction(either):
    exported, X, y = either
    state = exported.start()
    exported.run(state, X, y)
    twin = exported.back(state)
    exported.predict(state, X[0])
    exported.call("reset", state)
    twin.reset_state()
    assert_close(exported.run(state, X[:9], y[:9])[1], twin.run(X[:9], y[:9]), twin.dtype)


def test_rows_are_weighed_as_in_python(either):
    exported, X, y = either
    state, twin = exported.start(), copy.deepcopy(exported.model)
    weights = np.resize([0.5, 0, 1, 3, 0], len(X))
    for targets in y, None:
        code, answers = exported.run(state, X, targets, weights=weights)
        assert code == 0
        assert_close(answers, twin.run(X, targets, weight=weights), twin.dtype)


@pytest.mark.parametrize("value", [-1e-9, np.nan, np.inf])
def test_a_bad_weight_is_refused_and_changes_nothing(learner, value):
    (X, y), state = LEARNER.rows(400), learner.start()
    code, answers = learner.run(state, X, y, weights=np.r_[np.ones(399), value])
    assert code == learner.code("REFUSED")
    assert (answers == 7).all()
    assert snapshot(learner.back(state)) == snapshot(learner.model)


def test_a_model_that_comes_back_goes_on_as_c_would_have(either):
    exported, X, y = either
    state = exported.start()
    assert snapshot(exported.back(state)) == snapshot(exported.model)
    exported.run(state, X[:301], y[:301])
    model = exported.back(state.tobytes())
    assert repr(model) == repr(exported.model)
    assert model.n_rows == exported.model.n_rows + 301
    assert_close(model.run(X[301:], y[301:]), exported.run(state, X[301:], y[301:])[1], model.dtype)


def test_bytes_that_are_no_state_of_this_export_are_refused(learner, network):
    state = learner.start().tobytes()
    for wrong in b"", state[:-1], state + b"\0", network.start():
        with pytest.raises(ValueError, match=f"state has {len(state):,}"):
            learner.back(wrong)
    for wrong in bytes(len(state)), np.resize(network.start(), len(state)):
        with pytest.raises(ValueError, match="another export, or was never initialised"):
            learner.back(wrong)
    with pytest.raises(ValueError, match=r"bytes of a net_state, not a str"):
        learner.back("state.bin")


@pytest.mark.exhaustive
def test_the_same_network_with_other_weights_is_another_export(network, tmp_path):
    other = Exported(FROZEN.make(seed=1), tmp_path, network.name)
    with pytest.raises(ValueError, match="another export"):
        network.back(other.start())


@pytest.mark.parametrize("index", [-1, 10**6])
def test_an_index_out_of_range_is_refused(learner, index):
    places = files.read(learner.folder / "net.layout")[0]["layout"]["places"]
    state, (start, _) = learner.start(), places["model.rule.engine.slot"]
    state[start : start + 8].view(np.int64)[0] = index
    with pytest.raises(ValueError, match="slot is out of range"):
        learner.back(state)


def test_a_damaged_layout_is_refused(learner, tmp_path):
    path, state = tmp_path / "model.layout", learner.start()
    header, arrays = files.read(learner.folder / "net.layout")
    header["layout"]["places"]["n_rows"][0] = len(state)
    for spoil in (
        lambda: files.write(path, header, arrays),
        lambda: path.write_bytes(path.read_bytes()[:-30]),
        lambda: learner.model.save(path),
    ):
        spoil()
        with pytest.raises(ValueError, match=r"model\.layout is damaged"):
            fr.export.from_c(tmp_path, state)


def test_answers_do_not_depend_on_the_blocks_or_on_where_the_state_lies(either):
    exported, X, y = either
    whole, state, pieces = exported.run(exported.start(), X, y)[1], exported.start(), []
    for number, rows in enumerate(np.split(np.arange(len(X)), [0, 1, 3, 50, 51, 250])):
        state, older = exported.room(offset=8 * number), state
        state[...], older[...] = older, 0xFF
        pieces.append(exported.run(state, X[rows], y[rows])[1])
    assert_array_equal(np.concatenate(pieces), whole)


def test_the_answers_may_overwrite_the_inputs(either):
    exported, X, y = either
    expected = exported.run(exported.start(), X, y)[1]
    assert exported.run(exported.start(), X, y, out=X)[0] == 0
    assert_array_equal(X.reshape(expected.shape), expected)


@pytest.mark.parametrize("row", [0, 399])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_bad_input_anywhere_is_refused_and_changes_nothing(either, row, value):
    exported, X, y = either
    state, spoilt = exported.start(), X.copy()
    spoilt[row, -1] = value
    code, answers = exported.run(state, spoilt, y)
    assert code == exported.code("REFUSED")
    assert (answers == 7).all()
    assert_array_equal(exported.run(state, X, y)[1], exported.run(exported.start(), X, y)[1])


def test_an_infinite_target_is_refused(learner):
    X, y = LEARNER.rows(5)
    y[3, 0] = np.inf
    assert learner.run(learner.start(), X, y)[0] == learner.code("REFUSED")


@pytest.mark.filterwarnings("ignore:.*taken as missing")
def test_scaling_taps_and_delay_go_on_working(tmp_path):
    """The units change after the export, and a wild value comes on each side."""
    case = CASES["wogd-taps-delay"]
    model, (X, y) = case.make(), case.rows(400)
    X, y = 300 + 20 * X, y * np.where(np.arange(400) < 100, 1e-3, 50)
    X[300, 0], y[350] = 1e12, -1e12
    model.run(X[:60], y[:60])
    exported, scaling = Exported(model, tmp_path), model.scaling
    code, answers = exported.run(state := exported.start(), X[60:], y[60:])
    assert code == 0
    # So large a change amplifies rounding. The yardstick is what the targets' last bits do.
    nudged = copy.deepcopy(model).run(X[60:], np.nextafter(y[60:], np.inf))
    expected = model.run(X[60:], y[60:])
    assert_close(answers[:40], expected[:40])
    assert np.abs(answers - expected).max() < 30 * np.abs(nudged - expected).max() < 1e-5
    assert exported.count("n_ignored", state) == model.n_ignored >= 2
    assert model.scaling["target_scale"] > 100 * scaling["target_scale"]


def test_a_divergence_gives_nan_from_its_row_on_until_a_new_start(tmp_path):
    weights = {"W": [[0.5]], "U": [[1.0]], "C": [[1.0]], "D": [[3e38]]}
    model = fr.Frozen(fr.Elman(1, 1, bias=False, skip=True), weights, dtype="float32")
    exported, X = Exported(model, tmp_path), np.zeros((300, 1))
    X[100] = 2
    state = exported.start()
    code, answers = exported.run(state, X)
    assert code == exported.code("DIVERGED")
    assert_array_equal(answers, np.where(np.arange(300) < 100, 0, np.nan))
    exported.call("init", state)
    assert exported.run(state, X[:100])[0] == 0


@pytest.mark.parametrize(
    "compiler", [("cc", "-std=c99"), pytest.param(("c++", "-std=c++11"), marks=needs("c++"))]
)
def test_two_exports_link_into_one_program_and_keep_its_floating_point_mode(
    learner, network, folder, compiler
):
    source = folder / ("two.c" if compiler[0] == "cc" else "two.cpp")
    source.write_text(TWO_MODELS)
    printed_by(*compiler, *STRICT, source, "net.o", "other.o", "-lm", "-o", "two", cwd=folder)
    answers = np.array(printed_by("./two", cwd=folder).split(), float)
    assert_close(answers[:2], learner.model.predict([0.5, -1]))
    assert_close(answers[2], network.model.predict([0.25]), "float32")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs the GNU C library")
class TestInAHost:
    def test_that_traps_exceptions_and_rounds_down(self, learner, network, folder):
        (folder / "traps.c").write_text(TRAPPING_HOST)
        printed_by("cc", "traps.c", "net.o", "other.o", "-lm", "-o", "traps", cwd=folder)
        assert printed_by("./traps", "on", cwd=folder) == printed_by("./traps", cwd=folder)

    def test_that_crashes_and_walks_its_stack(self, learner, folder):
        (folder / "crash.c").write_text(CRASHING_HOST)
        printed_by("cc", "crash.c", "net.o", "-lm", "-o", "crash", cwd=folder)
        printed_by("./crash", cwd=folder)


@needs("nm")
@on_linux
def test_the_object_has_the_headers_functions_and_no_variables_and_needs_only_libm(either):
    exported, _, _ = either
    listing = printed_by("nm", f"{exported.name}.o", cwd=exported.folder)
    kinds = {name: kind for kind, name in re.findall(r" (\w) (\S+)$", listing, re.M)}
    own = set(re.findall(r"^\w[\w ]* (\w+)\(", exported.header, re.M))
    assert {name for name in kinds if kinds[name] == "T"} == own
    assert set(kinds.values()) <= set("TtrU")
    needed = {name for name in kinds if kinds[name] == "U"}
    assert needed <= {"memset", "memcpy", "exp", "exp2", "log", "log1p", "pow", "sqrt"}
