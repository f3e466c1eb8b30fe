"""The compile cache, through real processes and a copy of the package that may be edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastrnn

PROBE = """
from .machine import Part, Static, inline
from .probe_callee import offset

class Probe(Part):
    def __init__(self, factor):
        self.factor = Static(factor)

    @inline
    def main(self, a, b, c, d, e):
        return self.factor * a + offset()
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

    def start(self, *factors):
        command = [sys.executable, "-W", "error", "-c", SCRIPT, *map(str, factors)]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        )

    def run(self, *factors):
        return lines_of(self.start(*factors))


def lines_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.splitlines()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_code_is_reused_until_any_kernel_is_edited(install):
    assert install.run(3) == ["31 compiled"]
    assert install.run(3) == ["31 cached"]
    install.set_offset(-2)
    assert install.run(3) == ["28 compiled"]


def test_concurrent_first_runs_leave_each_entry_its_own_code(install):
    racers = [install.start(3, 4), install.start(4, 3), install.start(3, 4)]
    answers = [[line.split()[0] for line in lines_of(racer)] for racer in racers]
    assert answers == [["31", "41"], ["41", "31"], ["31", "41"]]
    assert install.run(3, 4) == ["31 cached", "41 cached"]


def test_damaged_files_are_replaced(install):
    install.run(3, 4)
    index, _ = sorted(install.folder.rglob("*.nbi"))
    _, code = sorted(install.folder.rglob("*.nbc"))
    index.write_bytes(b"")
    code.write_bytes(code.read_bytes()[:100])
    assert install.run(3, 4) == ["31 compiled", "41 compiled"]
    assert install.run(3, 4) == ["31 cached", "41 cached"]


def test_it_works_with_nowhere_to_write(install):
    # A file where a folder should be stops root too.
    for blocked in (install.kernels / "machine" / "__pycache__", install.folder / "home"):
        blocked.touch()
    home = str(install.folder / "home")
    install.environment |= {"NUMBA_CACHE_DIR": f"{home}/numba", "HOME": home, "LOCALAPPDATA": home}
    assert install.run(3) == ["31 compiled"]
    assert not list(install.folder.rglob("*.nbi"))


def test_a_chosen_folder_survives_new_file_times_and_serves_several_cpus(install):
    chosen = install.folder / "chosen"
    install.environment["NUMBA_CACHE_DIR"] = str(chosen)
    assert install.run(3) == ["31 compiled"]
    assert [chosen in path.parents for path in install.folder.rglob("*.nbi")] == [True]
    for source in install.kernels.rglob("*.py"):
        os.utime(source, (1e9, 1e9))
    native = dict(install.environment)
    install.environment |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    same_cpu = native == install.environment
    assert install.run(3) == ["31 cached" if same_cpu else "31 compiled"]
    install.environment = native
    assert install.run(3) == ["31 cached"]
