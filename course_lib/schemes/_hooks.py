"""Call the hooks of a scheme that anyone may have written, and check what they return."""

import torch
from torch import Tensor

from course_lib.schemes.base import PositionScheme
from course_lib.schemes.offsets import offsets_between

HOOKS = ("embed", "rotate", "offset_bias", "scores", "mix")


def overrides(scheme: PositionScheme, hook: str) -> bool:
    """Say whether `scheme` replaces a hook of the base class, in its class or on the instance."""
    return hook in vars(scheme) or getattr(type(scheme), hook) is not getattr(PositionScheme, hook)


def hook_settings(scheme: PositionScheme, hook: str) -> object:
    """Return a value that changes whenever the scheme's hook does, or None if none is known.

    A class may offer one as `_rotate_settings` or `_offset_bias_settings`. It does not speak for
    a subclass's own hook.
    """
    owner = next(each for each in type(scheme).__mro__ if hook in vars(each))
    describe = vars(owner).get(f"_{hook}_settings")
    return None if describe is None or hook in vars(scheme) else describe(scheme)


def check_result(
    scheme: PositionScheme, hook: str, result: object, shape: tuple[int, ...]
) -> Tensor:
    """Return what a hook returned, if it is a tensor of the shape that is due."""
    if not isinstance(result, Tensor):
        raise TypeError(
            f"{type(scheme).__name__}.{hook} must return a tensor, not {type(result).__name__}. "
            "Is a `return` missing?"
        )
    if result.shape != shape:
        given = "can be (T,) or (B, T)" if scheme.n_axes == 1 else "are (B or 1, T, n_axes)"
        raise ValueError(
            f"{type(scheme).__name__}.{hook} returned shape {tuple(result.shape)}, but must return "
            f"{tuple(shape)}. Check its axes: positions {given}."
        )
    return result


def positioned(scheme: PositionScheme, hook: str, x: Tensor, positions: Tensor) -> Tensor:
    """Return x after the hook `embed` or `rotate`, in x's own shape and dtype."""
    result = check_result(scheme, hook, getattr(scheme, hook)(x, positions), x.shape)
    return result if result.dtype == x.dtype else result.to(x.dtype)


def bias_shape(scheme: PositionScheme, offsets: Tensor) -> torch.Size:
    """Return the shape of one head's biases for these offsets."""
    return offsets.shape if scheme.n_axes == 1 else offsets.shape[:-1]


def checked_bias(scheme: PositionScheme, offsets: Tensor, n_heads: int) -> Tensor:
    """Return the scheme's `offset_bias`, if it suits these offsets and this many heads."""
    bias, name = scheme.offset_bias(offsets), f"{type(scheme).__name__}.offset_bias"
    if not isinstance(bias, Tensor) or bias.dtype == torch.bool:
        raise TypeError(f"{name} must return a tensor of numbers. To hide a key, use -inf.")
    shape = bias_shape(scheme, offsets)
    if bias.shape != (n_heads, *shape) and bias.shape != (1, *shape):
        due = "*offsets.shape" if scheme.n_axes == 1 else "*offsets.shape[:-1]"
        raise ValueError(
            f"{name} returned shape {tuple(bias.shape)} for offsets shaped "
            f"{tuple(offsets.shape)}, but q has {n_heads} heads. It must return "
            f"({n_heads}, {due}): check the scheme's n_heads."
        )
    return bias


def bias_between(
    scheme: PositionScheme, q_positions: Tensor, k_positions: Tensor, n_heads: int
) -> Tensor:
    """Return the scheme's bias for each query and key: (B or 1, H or 1, Q, K)."""
    offsets = offsets_between(q_positions, k_positions)
    bias = checked_bias(scheme, offsets, n_heads)
    return bias[None] if offsets.ndim == 2 else bias.transpose(0, 1)
