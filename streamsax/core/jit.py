"""How kernels are compiled and cached.

Kernels release the GIL and never use fastmath, which would break the rules for missing values and chunking.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])


def array_of(dtype: Any, dimensions: int = 1, *, readonly: bool = False) -> Any:
    """A contiguous array in a kernel's signature. A read-only parameter takes writable arrays too."""
    return numba.types.Array(numba.from_dtype(dtype), dimensions, "C", readonly=readonly)


@cache
def _cache_folder(package: Path) -> str:
    # numba sees changes to a kernel's own file only, not to the helpers compiled into it.
    sources = sorted({*package.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    compiled = [text for path in sources if b"jit import" in (text := path.read_bytes())]
    digest = hashlib.sha256(b"".join(compiled)).hexdigest()[:16]
    usual = package / "__pycache__" if os.access(package, os.W_OK) else user_cache_dir("streamsax")
    return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or usual, digest)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs only the runtime. numba would load its whole compiler, and scipy.linalg."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(*parameters: Any) -> Callable[[Function], Function]:
    """A compiled function that Python calls. Given its parameters' types, it compiles once, at import."""

    def compile_function(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _cache_folder(Path(function.__code__.co_filename).parent)
        with suppress(RuntimeError):  # Nowhere to write: compile on each run instead.
            dispatcher._cache = _Cache(function)
        numba.config.CACHE_DIR = usual
        if parameters:
            dispatcher.compile(parameters)
            dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compile_function


def helper(function: Function) -> Function:
    """A compiled function that only kernels call. It cannot allocate, and so counts no references."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inline(function: Function) -> Function:
    """A helper that is small or hot enough to be compiled into each of its callers."""
    dispatcher: Any = helper(function)
    dispatcher.targetoptions["forceinline"] = True
    return cast(Function, dispatcher)


def expanded(function: Function) -> Function:
    """A helper that returns views. Its body joins its caller's, to count references as that does."""
    return cast(Function, numba.njit(inline="always")(function))


@intrinsic  # type: ignore[untyped-decorator]
def scratch_ints(_typing: Any) -> Any:
    """``scratch_ints()``: room on the stack for 16 integers, for a helper. Indices are not checked."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(numba.int64), size=16)

    return numba.types.CPointer(numba.int64)(), generate
