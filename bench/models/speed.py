"""WOGD in fastrnn, JAX, Numba, NumPy and PyTorch on one core: same rule, rows and precision.

It runs the paper's elevators experiment: 19 inputs with the bias, window 100, burn-in 10.
"JAX tuned" is the fastest JAX that we could write, and "JAX usual" is automatic differentiation
of an unrolled scan with SVD clipping; bench/peers/jax_wogd.py has both. No time includes compiling.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import fastrnn as fr
from bench import report, workloads
from bench.kernels.peak import peak_rate
from bench.models.comparison import compare, installed, tables
from bench.peers import XLA_FLAGS
from bench.peers.numba_wogd import NumbaWOGD
from bench.peers.numpy_wogd import NumpyWOGD
from bench.timing import in_blocks, pin_to_one_core

CASES = ["elman16", "elman16-float32", "elman8", "elman27", "elman64", "elman128", "lstm16"]
CASE = re.compile(r"(elman|lstm)([1-9]\d*)(?:-(float32))?")
CELLS = {"elman": fr.Elman, "lstm": fr.LSTM}
PEERS = ["jax", "numba", "numpy", "torch"]
INSTRUCTION_SETS = {
    "native": {},
    "avx2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+sse4.2",
        "OPENBLAS_CORETYPE": "Haswell",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    },
}
BLOCK = 200  # rows: more than fill the window, and enough to hide the cost of a call


def case(name: str) -> str:
    if not CASE.fullmatch(name):
        raise argparse.ArgumentTypeError(f"{name!r} is not like elman33 or lstm8-float32")
    return name


def peers_of(model: fr.WOGD, libraries: list[str]) -> dict[str, Any]:
    peers = {}
    if "jax" in libraries:
        from bench.peers.jax_wogd import jax_wogd

        peers |= {"JAX tuned": jax_wogd(model), "JAX usual": jax_wogd(model, tuned=False)}
    if "numba" in libraries and isinstance(model.network, fr.Elman):
        peers["Numba loops"] = NumbaWOGD(model)
    if "numpy" in libraries:
        peers["NumPy"] = NumpyWOGD(model)
    if "torch" in libraries:
        from bench.peers.torch_wogd import TorchWOGD

        peers["PyTorch"] = TorchWOGD(model)
    return peers


def measure(options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    rows, libraries = workloads.elevators(options.csv, options.rows), installed(options.peer)
    results = {}
    for name in options.case:
        cell, n_hidden, dtype = CASE.fullmatch(name).groups(default="float64")
        model = workloads.paper_wogd(CELLS[cell](rows[0].shape[1], int(n_hidden)), dtype)
        peers, blocks = peers_of(model, libraries), in_blocks(rows, BLOCK, dtype)
        results[name] = compare(model, peers, blocks, options.seconds, options.repeats)
        print(f"{name}: {results[name]['microseconds']['fastrnn']:.3g} µs a row", flush=True)
    return results


def result_name(isa: str, options: argparse.Namespace) -> str:
    return f"speed-{isa}" + "-stock-xla" * options.stock_xla


def run_here(isa: str, options: argparse.Namespace) -> None:
    xla_flags = [] if options.stock_xla else [*XLA_FLAGS]
    if isa == "avx2":
        xla_flags.append("--xla_cpu_max_isa=AVX2")
    pin_to_one_core({"XLA_FLAGS": " ".join(xla_flags), **INSTRUCTION_SETS[isa]})
    report.print_machine()
    results = measure(options)
    report.print_tables(tables(results))
    print(f"\nPeak: {peak_rate('float64') / 1e9:.1f}e9 float64 multiply-adds a second")
    data = options.csv.name if options.csv else "generated"
    report.save(result_name(isa, options), {"data": data, "cases": results})


def run_each(options: argparse.Namespace) -> None:
    """A process compiles for one instruction set, so each gets its own."""
    rows = {name: {"case": name} for name in options.case}
    for isa in options.isa:
        subprocess.run([sys.executable, *sys.orig_argv[1:], "--isa", isa], check=True)
        for name, result in report.load(result_name(isa, options))["cases"].items():
            jax = [ratio for peer, ratio in result["ratios"].items() if "JAX" in peer]
            rows[name] |= {
                f"{isa}: µs": result["microseconds"]["fastrnn"],
                f"{isa}: % of peak": result["floor"]["% of peak"],
                f"{isa}: times the faster JAX": min(jax, default=None),
            }
    report.print_tables({"Side by side": list(rows.values())})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="elevators (default: generated rows)")
    parser.add_argument("--case", nargs="+", type=case, default=CASES, help="as lstm8-float32")
    parser.add_argument("--peer", nargs="*", choices=PEERS, default=PEERS, help="may be none")
    parser.add_argument("--isa", nargs="+", choices=INSTRUCTION_SETS, default=["native"])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=1.0, help="that a lap may take")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--stock-xla", action="store_true", help="leave XLA's flags as shipped")
    options = parser.parse_args()
    if len(options.isa) == 1:
        run_here(options.isa[0], options)
    else:
        run_each(options)


if __name__ == "__main__":
    main()
