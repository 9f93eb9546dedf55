"""A step of decoding that neither copies nor rotates the earlier keys."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from course_lib.attention._call import Call, prepare, without_padding
from course_lib.attention._fast.kernel import kernel
from course_lib.attention._fast.routes import fused_attention, mask_dtype
from course_lib.schemes import PositionScheme
from course_lib.schemes._fast.tracing import transformed
from course_lib.schemes._hooks import checked_bias, hook_settings, overrides, positioned

SPARE = 256
"""A buffer that is full grows by a quarter, and by at least this many slots."""


@dataclass
class _Buffers:
    """One layer's keys and values, with spare slots. The first `used` are never written again."""

    keys: Tensor
    values: Tensor
    used: int
    rotated: Tensor | None = None
    rotated_with: object = None
    bias: Tensor | None = None
    biased_with: object = None


class _Views(tuple[Tensor, Tensor]):
    """Keys and values that are the start of `buffers`."""

    buffers: _Buffers


def can_append(k: Tensor, v: Tensor, documents: Tensor | None) -> bool:
    """Say whether a step may write in place. Autograd and the compiler need new tensors."""
    traced = torch.is_grad_enabled() or torch.compiler.is_compiling() or transformed(k, v)
    return not traced and documents is None


def append_and_attend(
    past: tuple[Tensor, Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scheme: PositionScheme,
    **rules: Any,
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Return `attend` over the past and the new keys and values, and those, as views."""
    start, stop, mask = past[0].shape[2], past[0].shape[2] + k.shape[2], rules.get("key_mask")
    buffers = past.buffers if isinstance(past, _Views) else None
    # Another length is used if a call has failed, or a copy of the cache has gone on alone.
    if buffers is None or buffers.used != start or not _has_room(buffers.keys, k, stop):
        old_k, old_v = (without_padding(x, mask if mask is None else mask[:, :start]) for x in past)
        buffers = _Buffers(_grown(old_k, k, stop), _grown(old_v, v, stop), start)
    if mask is not None:
        k, v = without_padding(k, mask[:, start:]), without_padding(v, mask[:, start:])
    buffers.used = stop
    buffers.keys[:, :, start:stop], buffers.values[:, :, start:stop] = k, v
    present = _Views((buffers.keys[:, :, :stop], buffers.values[:, :, :stop]))
    present.buffers = buffers

    if _is_simple_step(q, scheme, rules):
        out = _simple_step(q, k, present, scheme)
        if out is not None:
            return out, present
    call = prepare(q, present[0], scheme, **rules)
    if overrides(scheme, "rotate"):
        call = _rotated(call, k, buffers)
    else:
        buffers.rotated = buffers.rotated_with = None
    return fused_attention(call, present[1]), present


def _is_simple_step(q: Tensor, scheme: PositionScheme, rules: dict[str, Any]) -> bool:
    """Say whether one query, at the default position, sees every key through plain dot products."""
    special = ("q_positions", "k_positions", "key_mask", "scale", "window")
    return (
        q.is_cpu
        and q.numel() > 0
        and q.shape[2] == 1
        and scheme.n_axes == 1
        and all(rules.get(name) is None for name in special)
        and not (overrides(scheme, "scores") or overrides(scheme, "mix"))
    )


def _simple_step(q: Tensor, k: Tensor, present: _Views, scheme: PositionScheme) -> Tensor | None:
    """Attend with no mask to build and no route to choose. None if keys must be rotated again."""
    (keys, values), buffers, bias = present, present.buffers, None
    stop = buffers.used
    if overrides(scheme, "rotate"):
        settings = hook_settings(scheme, "rotate")
        if buffers.rotated is None or settings is None or settings != buffers.rotated_with:
            return None
        q, keys = _rotate_new(q, k, torch.arange(stop - 1, stop, device="cpu"), scheme, buffers)
    else:
        buffers.rotated = buffers.rotated_with = None
    if overrides(scheme, "offset_bias"):
        bias = _bias(q, scheme, buffers)
    return kernel(q, keys, values, bias, q.shape[3] ** -0.5)


def _bias(q: Tensor, scheme: PositionScheme, buffers: _Buffers) -> Tensor:
    """Return the newest query's bias, (1, H or 1, 1, K). A fixed one is made once for all slots."""
    settings = hook_settings(scheme, "offset_bias")
    if buffers.bias is None or settings is None or settings != buffers.biased_with:
        length = buffers.used if settings is None else buffers.keys.shape[2]
        line = checked_bias(scheme, torch.arange(1 - length, 1, device="cpu"), q.shape[1])
        buffers.bias, buffers.biased_with = line.to(mask_dtype(q))[None, :, None], settings
    return buffers.bias[..., -buffers.used :]


def _has_room(buffer: Tensor, new: Tensor, length: int) -> bool:
    writable = torch.is_inference_mode_enabled() or not buffer.is_inference()
    return writable and length <= buffer.shape[2] and buffer.dtype == new.dtype


def _grown(old: Tensor, new: Tensor, length: int) -> Tensor:
    buffer = new.new_empty(*new.shape[:2], length + max(SPARE, length // 4), new.shape[3])
    buffer[:, :, : old.shape[2]] = old
    return buffer


def _rotated(call: Call, new_keys: Tensor, buffers: _Buffers) -> Call:
    """Return `call.rotated()`. Earlier keys are rotated again only if the scheme has changed."""
    settings = hook_settings(call.scheme, "rotate")
    if settings is not None and buffers.rotated is not None and settings == buffers.rotated_with:
        q, k = _rotate_new(call.q, new_keys, call.q_positions, call.scheme, buffers)
        return call._replace(q=q, k=k)
    buffers.rotated_with = None
    call = call.rotated()
    if settings is not None:
        with torch.inference_mode(buffers.keys.is_inference()):
            buffers.rotated = torch.empty_like(buffers.keys)
        buffers.rotated[:, :, : buffers.used], buffers.rotated_with = call.k, settings
    return call


def _rotate_new(
    q: Tensor, k: Tensor, positions: Tensor, scheme: PositionScheme, buffers: _Buffers
) -> tuple[Tensor, Tensor]:
    """Rotate the queries and the new keys in one call. Return the queries, and all rotated keys."""
    assert buffers.rotated is not None
    settings, buffers.rotated_with = buffers.rotated_with, None  # until this step's keys are in
    both = positioned(scheme, "rotate", torch.cat((q, k), 1), positions)
    q, k = both.split_with_sizes((q.shape[1], k.shape[1]), 1)
    buffers.rotated[:, :, buffers.used - k.shape[2] : buffers.used] = k
    buffers.rotated_with = settings
    return q, buffers.rotated[:, :, : buffers.used]
