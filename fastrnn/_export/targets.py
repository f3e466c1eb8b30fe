"""The processors that a model can be exported for."""

from .._kernels.machine import processor
from .._kernels.machine.processor import Processor

TARGETS = {
    "native": processor.current(),
    "x86-64": Processor("x86_64-unknown-linux-gnu", "x86-64", ""),
    "aarch64": Processor("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "cortex-m7": Processor("thumbv7em-none-unknown-eabihf", "cortex-m7", "+fp-armv8d16"),
}
