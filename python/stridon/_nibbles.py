"""Views of 4-bit elements in a uint8 array."""

import math
import operator
from collections.abc import Sequence
from copy import copy
from types import EllipsisType
from typing import Any, Literal, SupportsIndex

Packing = Literal["rows", "flat"]
Index = SupportsIndex | slice | EllipsisType


class Nibbles:
    """A tensor of 4-bit integers, two to a byte of `data`, the first in the low half.

    `data` is a contiguous uint8 NumPy array or PyTorch tensor, of any shape that has just the bytes
    needed. With `packing="rows"` each row starts on a whole byte; with `"flat"` there are no gaps.
    Indexing, `permute` and `flip` give other views of the same bytes. `strides` and `offset` count
    nibbles.
    """

    __slots__ = ("data", "offset", "packing", "shape", "signed", "strides")

    def __init__(
        self, data: Any, shape: Sequence[int], signed: bool = False, packing: Packing = "rows"
    ) -> None:
        if packing not in ("rows", "flat"):
            raise ValueError(f"Nibbles: packing must be 'rows' or 'flat', not {packing!r}")
        kind = getattr(data, "dtype", type(data).__name__)
        if str(kind) not in ("uint8", "torch.uint8"):
            raise TypeError(f"Nibbles: data must be an array of uint8, not {kind}")
        extents = tuple(map(operator.index, shape))
        if any(extent < 0 for extent in extents):
            raise ValueError(f"Nibbles: the shape {extents} has a negative extent")
        needed, held = math.prod(_byte_shape(extents, packing)), math.prod(data.shape)
        if held != needed:
            raise ValueError(
                f"Nibbles: the shape {extents} with packing={packing!r} takes {needed} bytes, "
                f"but data has {held}"
            )
        padded = list(extents)
        if packing == "rows" and padded:
            padded[-1] += padded[-1] % 2
        self.data = data
        self.shape = extents
        self.strides = tuple(math.prod(padded[axis + 1 :]) for axis in range(len(padded)))
        self.offset = 0
        self.signed = bool(signed)
        self.packing = packing

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Nibbles":
        """The view with its axes in the opposite order."""
        return self.permute(*reversed(range(self.ndim)))

    def permute(self, *axes: int) -> "Nibbles":
        order = self._distinct_axes(axes)
        if len(order) != self.ndim:
            raise ValueError(f"Nibbles: {axes} is no permutation of {self.ndim} axes")
        return self._view([(self.shape[axis], self.strides[axis]) for axis in order], self.offset)

    def flip(self, *axes: int) -> "Nibbles":
        flipped = self._distinct_axes(axes)
        return self[tuple(slice(None, None, -1 if a in flipped else 1) for a in range(self.ndim))]

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "Nibbles":
        indices = list(key) if isinstance(key, tuple) else [key]
        place = next((i for i, index in enumerate(indices) if index is Ellipsis), len(indices))
        del indices[place : place + 1]
        if len(indices) > self.ndim:
            raise IndexError(f"Nibbles: {len(indices)} indices are too many for {self.ndim} axes")
        indices[place:place] = [slice(None)] * (self.ndim - len(indices))
        axes, offset = [], self.offset
        for index, extent, stride in zip(indices, self.shape, self.strides, strict=True):
            if isinstance(index, slice):
                kept = range(extent)[index]
                axes.append((len(kept), stride * (kept.step if len(kept) > 1 else 1)))
                offset += stride * kept[0] if kept else 0
            elif isinstance(index, bool) or not isinstance(index, SupportsIndex):
                raise TypeError(f"Nibbles: an index is an int, a slice or one '...', not {index!r}")
            elif -extent <= (position := operator.index(index)) < extent:
                offset += stride * (position % extent)
            else:
                raise IndexError(f"Nibbles: the index {position} is outside an extent of {extent}")
        return self._view(axes, offset)

    def __repr__(self) -> str:
        dtype = "int4" if self.signed else "uint4"
        return f"<Nibbles {dtype} shape={self.shape} strides={self.strides} offset={self.offset}>"

    def _distinct_axes(self, axes: Sequence[int]) -> list[int]:
        found = [axis % self.ndim for axis in axes if -self.ndim <= axis < self.ndim]
        if len(set(found)) != len(axes):
            raise ValueError(f"Nibbles: {axes} are not distinct axes of the shape {self.shape}")
        return found

    def _view(self, axes: Sequence[tuple[int, int]], offset: int) -> "Nibbles":
        view = copy(self)
        view.shape = tuple(extent for extent, _ in axes)
        view.strides = tuple(stride for _, stride in axes)
        view.offset = offset
        return view

    def _result(self, shape: tuple[int, ...]) -> "Nibbles":
        """What the extension allocates: of this kind and packing, with only its padding set."""
        byte_shape = _byte_shape(shape, self.packing)
        if hasattr(self.data, "new_empty"):
            data = self.data.new_empty(byte_shape)
        else:
            import numpy as np

            data = np.empty(byte_shape, np.uint8)
        if 2 * math.prod(byte_shape) != math.prod(shape):
            data[..., -1:] = 0
        return Nibbles(data, shape, self.signed, self.packing)


def _byte_shape(shape: tuple[int, ...], packing: Packing) -> tuple[int, ...]:
    rows = shape[:-1] if packing == "rows" else ()
    return (*rows, (math.prod(shape[len(rows) :]) + 1) // 2)
