"""How kernels are compiled: the one place that sets compile options.

Numba optimises and emits every `@njit` function, then does both again inside each caller, so its
cost multiplies with the depth of the calls. A `@kernel` goes through the same nopython front end
but stops at LLVM IR. The one `@njit` entry of a model links all that IR and optimises it once.
"""

import functools
from typing import Any, TypeVar

import llvmlite.binding as llvm
from numba import extending, types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import infer_global

from .extend import Function, intrinsic, template

F = TypeVar("F", bound=Function)

# Fused multiply-adds are the only liberty: results must not depend on how a stream is chunked.
# Without Numba's runtime a kernel that tries to allocate fails to compile.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

_inlined: dict[Function, bool] = {}


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        """Its callees are left for the entry to link, each only once."""
        self._finalized = True


def _callees_first(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    for callee in library._linking_libraries:
        if callee not in found:
            if isinstance(callee, _UnoptimisedLibrary):
                _callees_first(callee, found)
            found[callee] = None
    return found


class _EntryLibrary(JITCodeLibrary):
    def finalize(self) -> None:
        # The linker takes only the functions that something linked before them calls.
        self._linking_libraries = list(_callees_first(self, {}))[::-1]
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Kernels are vectorised and unrolled as written; LLVM's attempts only add compile time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.loop_interleaving = False
        tuning.slp_vectorization = tuning.loop_unrolling = False
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class EntryCompiler(compiler.Compiler):
    """Numba's pipeline, with the optimiser settings for a model's entry."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), "entry")
        self.state.library.enable_object_caching()


class _KernelCompiler(compiler.CompilerBase):
    """Numba's nopython passes, without those for closures, arrays and `with`."""

    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class _RememberingTyping:
    """Numba's typing context, which would work out every `a + b` afresh on each pass."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        return _resolve(function, tuple(args), tuple(dict(kws).items()))


@functools.cache
def _resolve(function: Any, args: tuple[Any, ...], kws: tuple[Any, ...]) -> Any:
    return cpu_target.typing_context.resolve_function_type(function, args, dict(kws))


@functools.cache
def _lowered(function: Function, args: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    options = {**OPTIONS, "nopython": True, "forceinline": _inlined[function]}
    cpu_target.options.parse_as_flags(flags, options)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    typing, target = _RememberingTyping(), cpu_target.target_context
    library = _UnoptimisedLibrary(target.codegen(), function.__qualname__)
    with global_compiler_lock:
        return compiler.compile_extra(
            typing, target, function, args, None, flags, {}, library, _KernelCompiler
        )


def signature_of(function: Function, *args: Any) -> Any:
    """The signature of a kernel for these argument types, lowering it on first use."""
    if function not in _inlined:
        raise TypeError(f"{function.__qualname__} is not a @kernel")
    return _lowered(function, tuple(map(types.unliteral, args))).signature


def _register(function: F, inlined: bool) -> F:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lowered = _lowered(function, signature.args)
        context.add_linking_libs([lowered.library])
        return context.call_internal(builder, lowered.fndesc, signature, args)

    _inlined[function] = inlined
    rule = template(function, functools.partial(signature_of, function))
    infer_global(function, types.Function(rule))
    extending.lower_builtin(function, types.VarArg(types.Any))(generate)
    return function


def kernel(function: F) -> F:
    """Make a function or a part's method callable from compiled code, by positional arguments."""
    return _register(function, inlined=False)


def inline(function: F) -> F:
    """A `kernel` that is always inlined: for small ones, and all that take or return vectors."""
    return _register(function, inlined=True)


@intrinsic
def unrolled(typing: Any, count: Any, function: Any, args: Any) -> Any:
    """`tuple(function(i, *args) for i in range(count))`, for a count known at compile time."""
    n = count.literal_value
    inner = typing.resolve_function_type(function, (types.int64, *args), {}) if n else None
    result = types.Tuple([inner.return_type] * n if inner else [])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest = [builder.extract_value(values[2], i) for i in range(len(args))]
        indices = [context.get_constant(types.int64, i) for i in range(n)]
        items = [context.get_function(function, inner)(builder, [i, *rest]) for i in indices]
        return context.make_tuple(builder, result, items)

    return result(count, function, args), generate
