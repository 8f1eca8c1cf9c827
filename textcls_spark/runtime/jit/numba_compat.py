"""All access to private numba APIs. Review this module before raising the numba upper bound.

numba is imported inside the functions, so that interpreted kernels never load it.
"""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from textcls_spark.runtime import cache

# Undocumented options of numba.njit.
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
NO_REFERENCE_COUNTING = {"_nrt": False}

EntryNameFactory = Callable[[Any, Any], str]  # (argument types, target description) -> entry name


class NumbaCallable(ABC):
    """A global that compiled code can call. numba reads its type from ``_numba_type_``."""

    @abstractmethod
    def get_compiled_function(self) -> Any:
        """Return the dispatcher or intrinsic that compiled code calls instead of this object."""

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        function = self.get_compiled_function()
        if hasattr(function, "_numba_type_"):  # a dispatcher
            return function._numba_type_
        # An intrinsic may have been registered after the current compilation started.
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()
        return cpu_target.typing_context.resolve_value_type(function)


def install_cache(dispatcher: Any, make_entry_name: EntryNameFactory) -> None:
    """Make ``dispatcher`` store its machine code in ``runtime.cache``."""
    dispatcher._cache = _DispatcherCache(make_entry_name)


class _DispatcherCache:
    """The part of the ``numba.core.caching.Cache`` interface that a dispatcher calls."""

    cache_path = None

    def __init__(self, make_entry_name: EntryNameFactory) -> None:
        self._make_entry_name = make_entry_name

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        rtsys.initialize(context)  # sufficient for cached code; context.refresh() adds 0.2 s
        payload = cache.read_entry(self._get_entry_name(signature, context))
        return None if payload is None else CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        if not result.library.has_dynamic_globals:
            entry_name = self._get_entry_name(signature, result.target_context)
            cache.write_entry(entry_name, dumps(result._reduce()))

    def _get_entry_name(self, signature: Any, context: Any) -> str:
        return self._make_entry_name(signature, context.codegen().magic_tuple())
