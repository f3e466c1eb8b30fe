"""The processors that a model can be exported for."""

from typing import NamedTuple

from .._kernels.machine import processor
from .._kernels.machine.processor import Processor


class Target(NamedTuple):
    processor: Processor
    needs: str  # what a program must be compiled for, in words
    conditions: tuple[str, ...]  # the same, for the C preprocessor

    @property
    def has_system(self) -> bool:
        """Without one, a program is linked at fixed addresses and nothing walks its stack."""
        return not ("-none-" in self.processor.triple or self.processor.triple.startswith("wasm"))

    @property
    def alignment(self) -> int:
        """Of a state. Kernels need 8 bytes, and whole vectors are only faster."""
        return self.processor.vector_bytes if self.has_system else 8


def _native(host: Processor) -> Target:
    """A compiler's options say which family it builds for, but not which of its members."""
    family, conditions = host.triple.partition("-")[0], []
    if host.is_x86:
        conditions.append("defined __x86_64__ || defined _M_X64")
    elif family in ("aarch64", "arm64"):
        conditions.append("defined __aarch64__ || defined _M_ARM64")
    return Target(host, f"the processor that exported it, which is {family}", tuple(conditions))


_LINUX_64 = "defined __ELF__", "defined __LP64__"
_CORTEX_M = (
    "defined __ARM_ARCH_PROFILE && __ARM_ARCH_PROFILE == 'M'",
    "defined __ARM_FEATURE_DSP && defined __ARM_FEATURE_FMA",
    "!defined __ARM_BIG_ENDIAN",
)
_SINGLE, _DOUBLE = (f"defined __ARM_FP && __ARM_FP & {bit}" for bit in (4, 8))

TARGETS = {
    "native": _native(processor.current()),
    "x86-64": Target(
        Processor("x86_64-unknown-linux-gnu", "x86-64", ""),
        "x86-64 Linux",
        ("defined __x86_64__", *_LINUX_64),
    ),
    "aarch64": Target(
        Processor("aarch64-unknown-linux-gnu", "generic", "+neon"),
        "64-bit Arm Linux",
        ("defined __AARCH64EL__", *_LINUX_64),
    ),
    "cortex-m7": Target(
        Processor("thumbv7em-none-unknown-eabihf", "cortex-m7", "+fp-armv8d16"),
        "-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16",
        (*_CORTEX_M, _DOUBLE, "defined __ARM_PCS_VFP"),
    ),
    "cortex-m4f": Target(
        Processor("thumbv7em-none-unknown-eabihf", "cortex-m4", "+vfp4d16sp"),
        "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        (*_CORTEX_M, _SINGLE, "defined __ARM_PCS_VFP"),
    ),
    "cortex-m33": Target(
        Processor("thumbv8m.main-none-unknown-eabi", "cortex-m33", "+dsp,+fp-armv8d16sp"),
        "-mcpu=cortex-m33 -mfloat-abi=softfp -mfpu=fpv5-sp-d16",
        (*_CORTEX_M, "defined __ARM_ARCH && __ARM_ARCH >= 8", _SINGLE, "!defined __ARM_PCS_VFP"),
    ),
    "riscv32": Target(
        Processor("riscv32-unknown-none-elf", "generic-rv32", "+m,+c"),
        "-march=rv32imc -mabi=ilp32",
        (
            "defined __riscv_xlen && __riscv_xlen == 32 && !defined __riscv_32e",
            "defined __riscv_div && defined __riscv_compressed",
            "defined __riscv_float_abi_soft",
        ),
    ),
    # The processor "generic" would bring features that older linkers do not know.
    "wasm32": Target(
        Processor("wasm32-unknown-unknown", "mvp", "+simd128,+sign-ext,+nontrapping-fptoint"),
        "32-bit WebAssembly",
        ("defined __wasm32__",),
    ),
}
