"""The bytes of weights, which threads read and fold a little ahead of the one that writes."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np

from tfconv.ir import Array, Tensor
from tfconv.ir.protos import packed

_BLOCK_BYTES = 16 * 2**20
_STRIP = 16
_THREADED_FROM_BYTES = 24 * 2**20  # Below this, starting threads costs more than they save.
_MOST_BYTES_AHEAD = 64 * 2**20
_MOST_THREADS = 4  # More would only wait for the writer.


def byte_size(tensor: Tensor) -> int:
    return (tensor.size * tensor.dtype.bits + 7) // 8


class Chunks:
    """A file's bytes, piece by piece: `head`, then each weight after the bytes that precede it."""

    def __init__(self, head: bytes, weights: Iterable[tuple[bytes, Tensor]] = ()) -> None:
        self._head, self._weights = head, list(weights)
        self.size = len(head) + sum(len(lead) + byte_size(x) for lead, x in self._weights)

    def __iter__(self) -> Generator[bytes | memoryview]:
        yield self._head
        with closing(_computed([tensor for _, tensor in self._weights])) as computed:
            for lead, _ in self._weights:
                yield lead
                yield from next(computed)


def _computed(tensors: Collection[Tensor]) -> Generator[Iterable[memoryview]]:
    """The blocks of each weight, in order. The caller drops them before it asks for the next.

    The weights in memory together are no larger than the largest one, or than a small fixed limit.
    """
    sizes = [byte_size(tensor) for tensor in tensors]
    if sum(sizes) < _THREADED_FROM_BYTES:
        yield from map(_blocks, tensors)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    room = max(*sizes, min(sum(sizes) // 8, _MOST_BYTES_AHEAD))
    started: deque[tuple[Future[Iterable[memoryview]], int]] = deque()
    spare_cores = (os.cpu_count() or 1) - 1
    pool = ThreadPoolExecutor(max(1, min(spare_cores, _MOST_THREADS)))
    try:
        for tensor, size in zip(tensors, sizes, strict=True):
            while size > room:
                room += started[0][1]
                yield started.popleft()[0].result()
            started.append((pool.submit(_prepared, tensor), size))
            room -= size
        while started:
            yield started.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def _prepared(tensor: Tensor) -> Iterable[memoryview]:
    """Do the work of the first block now, which for most weights is all of it."""
    blocks = _blocks(tensor)
    if byte_size(tensor) <= _BLOCK_BYTES:
        return list(blocks)  # This frees the array, if the block is a copy.
    return chain(iter([next(blocks)]), blocks)


def _blocks(tensor: Tensor) -> Iterator[memoryview]:
    """A weight's bytes, in blocks, so that a transposed view is never copied whole."""
    array = tensor.load()
    assert (array.shape, array.dtype) == (tensor.shape, tensor.dtype.numpy), (
        "a weight must be what it was declared to be"
    )
    array = packed(array) if tensor.dtype.is_nibble else array
    rows = max(1, _BLOCK_BYTES * len(array) // array.nbytes)
    for start in range(0, len(array), rows):
        yield _contiguous(array[start : start + rows]).reshape(-1).view(np.uint8).data


def _contiguous(array: Array) -> Array:
    """Copied in narrow strips, a transposed kernel stays in the cache: twice as fast."""
    if array.flags.c_contiguous or array.ndim < 2 or array.size < _STRIP**2 * array.shape[1]:
        return np.ascontiguousarray(array)
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _STRIP):
        copy[:, start : start + _STRIP] = array[:, start : start + _STRIP]
    return copy
