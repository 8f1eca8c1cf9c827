"""``@kernel``: lazy numba compilation that releases the GIL and uses a content-addressed cache.

numba's own cache fails in zip archives and read-only installations, and is not invalidated when a
callee in another file changes. This cache is keyed by the bytecode and constants of a kernel and of
all its callees.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, update_wrapper
from importlib import resources
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast, overload

import numpy as np

from textcls_spark.runtime import cache
from textcls_spark.runtime.jit import numba_compat
from textcls_spark.runtime.jit.primitives import Primitive

F = TypeVar("F", bound=Callable[..., Any])

_is_interpreting = ContextVar("interpreting", default=False)
_dispatcher_lock = threading.Lock()


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a module-level function on its first call. Options are those of ``numba.njit``."""
    return partial(kernel, **options) if function is None else Kernel(function, options)


def inner_kernel(function: F) -> F:
    """Declare a kernel that is called only by other kernels and allocates no arrays.

    Omitting the Python wrapper shortens compilation, and omitting reference counting removes the
    call overhead.
    """
    options = numba_compat.NO_PYTHON_WRAPPER | numba_compat.NO_REFERENCE_COUNTING
    return cast(F, Kernel(function, options))


@contextmanager
def interpret_kernels(enabled: bool = True) -> Iterator[None]:
    """Run this thread's kernels as Python, which is faster than importing numba for tiny inputs."""
    token = _is_interpreting.set(enabled)
    try:
        with np.errstate(over="ignore"):  # hash arithmetic wraps around by design
            yield
    finally:
        _is_interpreting.reset(token)


class Kernel(numba_compat.NumbaCallable):
    """A function that is compiled on first use. ``py_func`` and ``targetoptions`` mirror numba."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.py_func = function
        self.targetoptions = {"nogil": True, **numba_compat.NO_C_WRAPPER, **options}
        self._dispatcher: Any = None
        update_wrapper(self, function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self.py_func if _is_interpreting.get() else self.dispatcher)(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(self.py_func.__qualname__)  # pickled by name, like a function

    def get_compiled_function(self) -> Any:
        return self.dispatcher

    @property
    def dispatcher(self) -> Any:
        with _dispatcher_lock:
            if self._dispatcher is None:
                import numba

                variables = sorted(
                    item for item in os.environ.items() if item[0].startswith("NUMBA_")
                )
                toolchain = sys.version, np.__version__, numba.__version__, variables
                self._dispatcher = numba.njit(**self.targetoptions)(self.py_func)
                numba_compat.install_cache(
                    self._dispatcher, partial(self._make_entry_name, toolchain)
                )
        return self._dispatcher

    def _make_entry_name(self, toolchain: object, signature: Any, target: object) -> str:
        contents = list(_iter_cache_key_parts(self, set())), list(map(_describe_type, signature))
        return cache.make_entry_name(self.py_func.__name__, contents, target, toolchain)


def _describe_type(numba_type: Any) -> object:
    """Return the name of ``numba_type`` and its named-tuple fields, which the name omits."""
    members = [_describe_type(member) for member in getattr(numba_type, "types", ())]
    return str(numba_type), getattr(numba_type, "fields", None), members


def _iter_cache_key_parts(value: Any, visited: set[Kernel]) -> Iterator[object]:
    """Yield everything that numba compiles into machine code for a reference to ``value``."""
    if isinstance(value, Kernel) and value not in visited:
        visited.add(value)
        function = value.py_func
        yield function.__module__, function.__name__, function.__defaults__
        for option, option_value in value.targetoptions.items():
            yield option, sorted(option_value) if isinstance(option_value, set) else option_value
        yield from _iter_code_key_parts(function.__code__, function.__globals__, visited)
    elif isinstance(value, Primitive):
        yield value.function.__name__, resources.files(__package__).joinpath("llvm.py").read_bytes()
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | bytes | tuple | np.generic):
        yield value
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", None)


def _iter_code_key_parts(
    code: CodeType, scope: dict[str, Any], visited: set[Kernel]
) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        is_code = isinstance(constant, CodeType)
        yield from _iter_code_key_parts(constant, scope, visited) if is_code else [constant]
    modules = [scope[name] for name in code.co_names if isinstance(scope.get(name), ModuleType)]
    package_namespaces = [
        vars(module) for module in modules if module.__name__.startswith("textcls_spark")
    ]
    for namespace in [scope, *package_namespaces]:
        for name in code.co_names:
            yield from _iter_cache_key_parts(namespace.get(name), visited)
