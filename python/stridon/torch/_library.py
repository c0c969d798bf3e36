"""Makes one description of an operator into a torch.library operator and a light eager path."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _any_requires_grad, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from stridon.torch import _inductor

Context = Any  # Autograd's, which takes any attribute.
Arguments = tuple[Any, ...]
Gradients = tuple[Tensor | None, ...]
Operator = Callable[..., Any]

FLOATS = (torch.float16, torch.bfloat16, torch.float32)

_LIBRARY = torch.library.Library("stridon", "DEF")
_PLAIN_TYPES = frozenset({Tensor, torch.nn.Parameter, type(None)})
_AUTOCAST_KEYS = ("AutocastCPU", "AutocastCUDA")


def is_transformed() -> bool:
    """Whether torch.func, forward-mode autograd or TorchScript's tracer is at work."""
    return (
        forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or (not is_compiling() and torch._C._is_tracing())
    )


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    save: Callable[[Context, Arguments, Any], None],
    gradients: Callable[[Context, Tensor], Gradients],
    *,
    autocasts: bool = False,
) -> Operator:
    """Defines `torch.ops.stridon.NAME`, and returns a quicker way to call it.

    The schema's tensors come first. `gradients` takes the first result's gradient, and gives those
    of the leading arguments.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(torch.ops.stridon, name).default
    kinds = [str(argument.type) for argument in operator._schema.arguments]
    tensor_count = sum("Tensor" in kind for kind in kinds)
    no_gradients = (None,) * len(kinds)

    def setup_context(ctx: Context, inputs: Arguments, output: Any) -> None:
        ctx.set_materialize_grads(False)  # Or indices would get a tensor of zeros.
        save(ctx, inputs, output)

    def forward(ctx: Context, *arguments: Any) -> Any:
        result = kernel(*arguments)
        setup_context(ctx, arguments, result)
        return result

    def backward(ctx: Context, grad: Tensor | None, *_: Any) -> Gradients:
        found = () if grad is None else gradients(ctx, grad)
        return found + no_gradients[len(found) :]

    def traced(*arguments: Any) -> Any:
        _inductor.bypass_dispatcher(operator)  # Inductor traces each call before it writes it.
        return fake(*arguments)

    _inductor.expose(operator, kernel)
    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, traced, lib=_LIBRARY)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_LIBRARY)
    for key in _AUTOCAST_KEYS if autocasts else ():
        _LIBRARY.impl(name, _autocast_kernel(operator, key, tensor_count), key)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(
        f"Stridon{name.title().replace('_', '')}", (torch.autograd.Function,), methods
    )
    # Function.apply itself only prepares for torch.func, which never comes this way.
    record = super(torch.autograd.Function, function).apply

    def call(*arguments: Any) -> Any:
        # The dispatcher costs more than a small operator, so it runs only if something is watching.
        if (
            is_compiling()
            or not _PLAIN_TYPES.issuperset(map(type, arguments[:tensor_count]))
            or arguments[0].is_meta
            or _len_torch_dispatch_stack()
            or is_transformed()
        ):
            return operator(*arguments)
        if autocasts and torch._C._is_any_autocast_enabled():
            arguments = _autocast(arguments, tensor_count)
        if torch.is_grad_enabled() and _any_requires_grad(*arguments[:tensor_count]):
            return record(*arguments)
        return kernel(*arguments)

    return call


def _autocast(arguments: Sequence[Any], tensor_count: int) -> Arguments:
    device = "cuda" if arguments[0].is_cuda else "cpu"
    cast = list(arguments)
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        for place, tensor in enumerate(arguments[:tensor_count]):
            if tensor is not None and tensor.dtype != dtype and tensor.dtype in FLOATS:
                cast[place] = tensor.to(dtype=dtype)
    return tuple(cast)


def _autocast_kernel(operator: Any, key: str, tensor_count: int) -> Callable[..., Any]:
    # torch.library.register_autocast takes a fixed dtype, not that of the region.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def kernel(*arguments: Any) -> Any:
        arguments = _autocast(arguments, tensor_count)
        with torch._C._ExcludeDispatchKeyGuard(keys):
            return operator(*arguments)

    return kernel
