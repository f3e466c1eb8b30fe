"""For each target, the command that links a program and the one that runs it."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
_QUIET = ["-display", "none", "-serial", "none", "-monitor", "none"]
_SEMIHOSTED = ["-chardev", "stdio,id=out", "-semihosting-config", "enable=on,chardev=out"]


def c_rows(**arrays):
    """A header with these arrays, for a program that can read no file."""
    lines = ["#include <math.h>", f"#define N_ROWS {len(arrays['Y'])}"]
    for name, values in arrays.items():
        cells = ", ".join("NAN" if np.isnan(v) else float(v).hex() for v in values.ravel())
        lines.append(f"static const net_real {name}[] = {{{cells or 0}}};")
    return "\n".join([*lines, ""])


def arm_compiler(cpu, abi, fpu):
    return ["arm-none-eabi-gcc", f"-mcpu={cpu}", f"-mfloat-abi={abi}", f"-mfpu={fpu}"]


def riscv_compiler(march, abi):
    return ["riscv64-unknown-elf-gcc", f"-march={march}", f"-mabi={abi}", "--specs=picolibc.specs"]


COMPILERS = {
    "x86-64": ["cc"],
    "aarch64": ["aarch64-linux-gnu-gcc"],
    "cortex-m7": arm_compiler("cortex-m7", "hard", "fpv5-d16"),
    "cortex-m4f": arm_compiler("cortex-m4", "hard", "fpv4-sp-d16"),
    "cortex-m33": arm_compiler("cortex-m33", "softfp", "fpv5-sp-d16"),
    "riscv32": riscv_compiler("rv32imc", "ilp32"),
    "wasm32": ["clang", "--target=wasm32-wasi"],
}


def _mps2(board, code, stack_top):
    places = f"-Wl,--section-start=.vectors={code:#x},-Ttext-segment={code + 0x10000:#x}"
    link = ["--specs=rdimon.specs", places, f"-DSTACK_TOP={stack_top:#x}", HERE / "cortex_m.c"]
    return link, ["qemu-system-arm", "-machine", board, *_QUIET, *_SEMIHOSTED, "-kernel"]


def _riscv_virt():
    places = {"flash": 0x8000_0000, "ram": 0x8040_0000, "flash_size": 2**22, "ram_size": 2**22}
    symbols = [f"-Wl,--defsym=__{name}={value:#x}" for name, value in places.items()]
    board = ["-machine", "virt", "-bios", "none", "-cpu", "rv32,a=off,f=off,d=off"]
    link = ["--oslib=semihost", "--crt0=semihost", *symbols]
    return link, ["qemu-system-riscv32", *board, *_QUIET, *_SEMIHOSTED, "-kernel"]


_BOARDS = {
    "x86-64": ([], ["qemu-x86_64", "-cpu", "Opteron_G1"]),  # nothing newer than SSE2
    "aarch64": (["-static"], ["qemu-aarch64", "-cpu", "cortex-a53"]),
    "cortex-m7": _mps2("mps2-an500", 0, 0x2040_0000),
    "cortex-m4f": _mps2("mps2-an386", 0, 0x2040_0000),
    "cortex-m33": _mps2("mps2-an505", 0x1000_0000, 0x3820_0000),
    "riscv32": _riscv_virt(),
    "wasm32": ([], ["node", "--no-warnings", HERE / "wasi.mjs"]),
}
EMULATORS = {
    target: ([*COMPILERS[target], *link, "-Wl,--fatal-warnings"], launch)
    for target, (link, launch) in _BOARDS.items()
}
