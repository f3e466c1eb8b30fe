"""The compile cache, through real processes and a copy of the package that may be edited."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fastrnn

PROBE = """
from .machine import Part, Static, inline
from .probe_callee import offset

class Probe(Part):
    def __init__(self, factor, setting=0):
        self.factor, self.setting = Static(factor), setting

    @inline
    def main(self, a, b, c, d, e):
        return self.factor * a + offset() + self.setting
"""
CALLEE = """
from .machine import kernel

@kernel
def offset():
    return {}
"""
SCRIPT = """
import sys
from fastrnn._kernels.machine import Memory, compile_entry, type_of
from fastrnn._kernels.probe import Probe

for factor in sys.argv[1:]:
    probe = Probe(int(factor))
    memory, entry = Memory(probe), compile_entry(type_of(probe))
    source = "cached" if entry.dispatcher.stats.cache_hits else "compiled"
    print(entry.call(*memory.addresses, 10, 0, 0, 0, 0), source)
"""
THREADS = """
import gc, threading
from concurrent.futures import ThreadPoolExecutor
from fastrnn._kernels.machine import Memory, compile_entry, type_of
from fastrnn._kernels.probe import Probe

def first_use(probe):
    together.wait()
    entry = compile_entry(type_of(probe))
    return entry.call, entry.address, Memory(probe)

together = threading.Barrier(6)
with ThreadPoolExecutor(6) as pool:
    found = list(pool.map(first_use, [Probe(3 + i % 2) for i in range(6)]))
gc.collect()
print(len({address for _, address, _ in found}))
print(*[call(*memory.addresses, 10, 0, 0, 0, 0) for call, _, memory in found])
"""
SIZED = """
import sys
from fastrnn._kernels.machine import Memory, compile_sized_entry, type_of
from fastrnn._kernels.probe import Probe

for setting in sys.argv[1:]:
    probe = Probe(3, int(setting))
    entry = compile_sized_entry(type_of(probe), Memory(probe).table.tobytes())
    source = "cached" if entry.dispatcher.stats.cache_hits else "compiled"
    print(entry.call(*Memory(Probe(3)).addresses, 10, 0, 0, 0, 0), source)
"""
DAY = 24 * 3600


class Install:
    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "fastrnn" / "_kernels"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(fastrnn.__file__).parent, folder / "fastrnn", ignore=ignored)
        (self.kernels / "probe.py").write_text(PROBE)
        self.set_offset(1)
        self.environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
        self.environment |= {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "home")}

    def set_offset(self, offset):
        (self.kernels / "probe_callee.py").write_text(CALLEE.format(offset))

    def start(self, *factors, script=SCRIPT):
        command = [sys.executable, "-W", "error", "-c", script, *map(str, factors)]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        )

    def run(self, *factors):
        return lines_of(self.start(*factors))

    def files(self):
        return sorted(self.folder.rglob("*entry_*"))


def lines_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.splitlines()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_code_is_reused_without_the_compiler_until_any_kernel_is_edited(install):
    script = SCRIPT + "print('numba.np.linalg' in sys.modules)"
    assert lines_of(install.start(3, script=script)) == ["31 compiled", "True"]
    assert lines_of(install.start(3, script=script)) == ["31 cached", "False"]
    install.set_offset(-2)
    assert install.run(3) == ["28 compiled"]


def test_code_is_not_saved_if_its_source_changed_after_the_import(install):
    edit = f"open('fastrnn/_kernels/probe_callee.py', 'w').write({CALLEE.format(5)!r})\n"
    script = SCRIPT.replace("for factor in", edit + "for factor in")
    assert lines_of(install.start(3, script=script)) == ["31 compiled"]
    assert not install.files()


def test_a_package_in_an_archive_is_cached_by_its_own_source(install):
    archive = install.folder / "bundle.zip"
    script = f"import sys\nsys.path.insert(0, {str(archive)!r})\n{SCRIPT}"
    script += "assert 'bundle.zip' in sys.modules['fastrnn'].__file__"
    for offset, answers in (1, ["31 compiled", "31 cached"]), (-2, ["28 compiled"]):
        install.set_offset(offset)
        shutil.make_archive(archive.with_suffix(""), "zip", install.folder, "fastrnn")
        assert [lines_of(install.start(3, script=script))[0] for _ in answers] == answers


def test_code_for_a_profiler_compiles_and_is_cached_apart(install):
    empty = '\n@kernel\ndef prepare():\n    """Nothing to do."""\n'
    callee = CALLEE.format(1).replace("    return", "    prepare()\n    return")
    (install.kernels / "probe_callee.py").write_text(callee + empty)
    for is_on in "10":
        install.environment["NUMBA_ENABLE_PROFILING"] = is_on
        assert install.run(3) == ["31 compiled"]


def test_concurrent_first_runs_leave_each_entry_its_own_code(install):
    racers = [install.start(3, 4), install.start(4, 3), install.start(3, 4)]
    answers = [[line.split()[0] for line in lines_of(racer)] for racer in racers]
    assert answers == [["31", "41"], ["41", "31"], ["31", "41"]]
    assert install.run(3, 4) == ["31 cached", "41 cached"]


def test_threads_that_start_together_share_one_entry(install):
    for _ in ("cold", "warm"):
        assert lines_of(install.start(script=THREADS)) == ["2", "31 41 31 41 31 41"]


def test_damaged_files_are_replaced(install):
    factors = range(1, 8)
    install.run(*factors)
    files = install.files()
    wholes = [path.read_bytes() for path in files]
    damages = [
        lambda whole: b"",
        lambda whole: whole[:100],
        lambda whole: whole[:1024] + bytes(4096) + whole[5120:],  # as after a power cut
        lambda whole: whole[:512] + bytes([whole[512] ^ 1]) + whole[513:],
        lambda whole: whole[:-1],
        lambda whole: whole + b"\n",
        lambda whole: wholes[0],  # sound code, of another entry
    ]
    for path, whole, damage in zip(files, wholes, damages, strict=True):
        path.write_bytes(damage(whole))
    assert install.run(*factors) == [f"{factor}1 compiled" for factor in factors]
    assert install.run(*factors) == [f"{factor}1 cached" for factor in factors]


@pytest.mark.exhaustive
def test_only_the_sources_used_last_keep_their_files(install):
    for offset in (1, 2, 3, 1, 4):
        install.set_offset(offset)
        install.run(3)
    assert len(install.files()) == 3
    install.set_offset(1)
    assert install.run(3) == ["31 cached"]


def test_files_long_unused_are_deleted_unless_this_build_can_use_them(install):
    install.run(3)
    (own,) = install.files()
    _, source, compiler, _ = own.stem.split("_")
    ages = {
        own.name: 400,
        f"entry_{source}_{compiler}_othercpu.nbc": 400,
        f"entry_{source}_livecompiler_0.nbc": 20,
        f"entry_{source}_{compiler}_beingwritten.0.tmp": 0,
        "cache.cpython-311.pyc": 400,
    }
    doomed = {
        f"entry_{source}_oldcompiler_0.nbc": 40,
        f"entry_oldsource_{compiler}_0.nbc": 40,
        f"entry_{source}_{compiler}_killed.0.tmp": 1,
        "entry.entry_release1-43.py311.nbi": 40,
    }
    for name, days in (ages | doomed).items():
        (own.parent / name).touch()
        os.utime(own.parent / name, (time.time() - days * DAY,) * 2)
    if own.stat().st_atime > time.time() - DAY:
        pytest.skip("needs access times that can be set, which Wine lacks")
    assert install.run(4, 3) == ["41 compiled", "31 cached"]
    assert {name for name in ages | doomed if (own.parent / name).exists()} == set(ages)


def test_code_for_fixed_sizes_is_cached_by_its_table_and_only_the_newest_is_kept(install):
    install.run(3)
    (general,) = install.files()
    assert lines_of(install.start(100, script=SIZED)) == ["131 compiled"]
    (oldest,) = install.folder.rglob("*_sized.nbc")
    others = [oldest.with_stem(oldest.stem.replace("_sized", f"{i}_sized")) for i in range(63)]
    for days, path in enumerate([*others, oldest, general], 1):
        path.touch()
        os.utime(path, (time.time() - days * DAY,) * 2)
    if general.stat().st_atime > time.time() - DAY:
        pytest.skip("needs access times that can be set, which Wine lacks")
    assert lines_of(install.start(100, 200, script=SIZED)) == ["131 cached", "231 compiled"]
    assert [path for path in (general, oldest, *others) if not path.exists()] == others[-1:]


def test_a_new_table_lowers_no_kernel_unless_the_kept_ir_is_damaged_or_stale(install):
    script = SIZED + "from fastrnn._kernels.machine.compiled.compile import _lowered\n"
    script += "print('lowered' if _lowered.cache_info().misses else 'kept')"
    assert lines_of(install.start(100, script=script)) == ["131 compiled", "lowered"]
    assert lines_of(install.start(200, script=script)) == ["231 compiled", "kept"]
    (kept,) = install.folder.rglob("*.bc")
    kept.write_bytes(kept.read_bytes()[:-8])
    assert lines_of(install.start(300, script=script)) == ["331 compiled", "lowered"]
    install.set_offset(2)
    assert lines_of(install.start(300, script=script)) == ["332 compiled", "lowered"]


@pytest.mark.exhaustive
def test_a_kernel_prints_whatever_its_table(install):
    callee = CALLEE.format(1).replace("    return", "    print(7)\n    return")
    (install.kernels / "probe_callee.py").write_text(callee)
    for setting in 100, 200:
        assert lines_of(install.start(setting, script=SIZED)) == ["7", f"{setting + 31} compiled"]


def test_it_works_with_nowhere_to_write(install):
    # A file where a folder should be stops root too.
    for blocked in (install.kernels / "machine/compiled/__pycache__", install.folder / "home"):
        blocked.touch()
    home = str(install.folder / "home")
    install.environment |= {"NUMBA_CACHE_DIR": f"{home}/numba", "HOME": home, "LOCALAPPDATA": home}
    assert install.run(3) == ["31 compiled"]
    assert not install.files()


def test_a_chosen_folder_survives_new_file_times_and_serves_several_cpus(install):
    chosen = install.folder / "chosen"
    install.environment["NUMBA_CACHE_DIR"] = str(chosen)
    assert install.run(3) == ["31 compiled"]
    assert [chosen in path.parents for path in install.files()] == [True]
    for source in install.kernels.rglob("*.py"):
        os.utime(source, (1e9, 1e9))
    native = dict(install.environment)
    install.environment |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    same_cpu = native == install.environment
    assert install.run(3) == ["31 cached" if same_cpu else "31 compiled"]
    install.environment = native
    assert install.run(3) == ["31 cached"]


@pytest.mark.exhaustive
def test_real_models_may_first_be_used_in_threads():
    script = """
import gc, threading, fastrnn as fr
models = [fr.Forecaster() for _ in range(4)]
threads = [threading.Thread(target=model.step, kwargs={"y": 1.0}) for model in models]
[thread.start() for thread in threads], [thread.join() for thread in threads], gc.collect()
assert len({model.step(y=2.0) for model in models}) == 1
assert [model.n_rows for model in models] == [2] * 4
"""
    subprocess.run([sys.executable, "-c", script], check=True)
