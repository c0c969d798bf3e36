"""Has the code that Inductor writes call an operator's kernel, and not the dispatcher.

The dispatcher's two trips into Python cost several times a launch, and would leave a compiled step
waiting for the host. Inductor's code has only plain tensors, and no autograd or autocast.
"""

import sys
from collections.abc import Callable
from typing import Any

_REGISTRY = "torch._inductor.codegen.custom_extern_kernel_codegen"
_ATTRIBUTE = "stridon_kernel"


def expose(operator: Any, kernel: Callable[..., Any]) -> None:
    """On the operator, where code from Inductor's cache finds it with no import."""
    setattr(operator, _ATTRIBUTE, kernel)


def bypass_dispatcher(operator: Any) -> None:
    """Does nothing before Inductor is imported, which takes seconds."""
    if registry := sys.modules.get(_REGISTRY):
        writers = registry.CUSTOM_EXTERN_KERNEL_CODEGEN
        writers[f"torch.ops.{operator}"] = registry.CustomCodegen(python=_write_call)


def _write_call(node: Any, writeline: Callable[[str], None]) -> None:
    from torch._inductor.virtualized import V

    node.python_kernel_name += f".{_ATTRIBUTE}"
    V.graph.wrapper_code.generate_fallback_kernel(node)
