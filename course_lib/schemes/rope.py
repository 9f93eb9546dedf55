"""Rotary position embedding, RoPE (Su et al. 2021, §3). Lesson 07."""

from typing import Self

import torch
from torch import Tensor

from course_lib._checks import check_count, check_number, check_vectors, positions_for
from course_lib.schemes._fast import hand_sized
from course_lib.schemes._fast.phases import ExactAngles
from course_lib.schemes._fast.rotation import rotate_pairs_quickly
from course_lib.schemes._hf_config import ConfigSource, rope_arguments
from course_lib.schemes.angles import Layout, check_layout, frequencies, join_pairs, split_pairs
from course_lib.schemes.base import PositionScheme
from course_lib.schemes.scaling import Scaling


def rotate_pairs(x: Tensor, angles: Tensor, layout: Layout = "interleaved") -> Tensor:
    """Rotate pair k of x (..., T, Dh) by angles[..., k] (Su et al. 2021, eq. 34).

    At position i the angle is i·ω_k, where ω_k = base^(−2k/Dh). Queries and keys are both rotated,
    so the dot product of query i and key j depends on position only through the offset j − i.
    """
    cos, sin = angles.cos(), angles.sin()  # (T, Dh/2)
    if layout == "interleaved":  # the paper's
        a, b = x[..., 0::2], x[..., 1::2]
        return torch.stack((a * cos - b * sin, a * sin + b * cos), dim=-1).flatten(-2)
    a, b = x.chunk(2, dim=-1)
    return torch.cat((a * cos - b * sin, a * sin + b * cos), dim=-1)


class RoPE(PositionScheme):
    """Rotate each query and key by angles that grow with its position: `rotate_pairs`.

    It has no parameters. For other frequencies, pass a `scaling`. This class sends large inputs to
    tuned code, so for any other variant, override `rotate` and start from the formula:

    >>> class Mine(RoPE):
    ...     def rotate(self, x, positions):  # x is (B, H, T, Dh); positions is (T,) or (B, T)
    ...         angles = positions[..., None, :, None] * self.frequencies.to(x)
    ...         return rotate_pairs(x, angles)

    Args:
        head_dim: the width Dh of a query or key.
        base: `rope_theta` in configs. The larger it is, the slower the slow pairs rotate.
        layout: "interleaved" pairs dimension 2k with 2k+1, as the paper and GPT-J do; "half"
            pairs k with k + rotary_dim/2, as Llama does in Hugging Face transformers.
        rotary_dim: rotate only this many dimensions, which then stand for Dh in the formula. By
            default, all from `rotary_start` on.
        rotary_start: the first rotated dimension. DeepSeek's latent attention rotates the last.
        scaling: a function from the frequencies (float64, one per pair) to new frequencies and an
            attention factor, `gain`, which multiplies the rotated dimensions. Length
            extrapolation uses these: see `course_lib.schemes.scaling`.

    >>> x = torch.tensor([1.0, 2.0, 3.0, 4.0]).view(1, 1, 1, 4)
    >>> RoPE(4).rotate(x, torch.tensor([1])).flatten()
    tensor([-1.1426,  1.9221,  2.9599,  4.0298])
    """

    def __init__(
        self,
        head_dim: int,
        *,
        base: float = 10_000.0,
        layout: Layout = "interleaved",
        rotary_dim: int | None = None,
        rotary_start: int = 0,
        scaling: Scaling | None = None,
    ) -> None:
        super().__init__()
        self.head_dim = check_count("head_dim", head_dim)
        self.rotary_start = check_count("rotary_start", rotary_start, minimum=0)
        self.rotary_dim = _check_rotary_dim(self.head_dim, rotary_dim, self.rotary_start)
        self.base, self.layout = check_number("base", base), check_layout(layout)
        omega, self.gain = _scaled(frequencies(self.rotary_dim, self.base), scaling)
        self._frequencies, self._angles = tuple(omega.tolist()), ExactAngles(omega)
        # Only its description is kept: a lambda would stop the module from being pickled.
        self._scaling = None if scaling is None else getattr(scaling, "__name__", repr(scaling))

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        """Return x (B, H, T, Dh) rotated for its positions, (T,) or (B, T)."""
        check_vectors(x, self.head_dim, "head_dim")
        # position × frequency, less whole turns, which keeps it exact far from 0
        angles = self._angles.at(positions_for(x, positions), x.dtype)
        return rotate_part(x, angles, self.layout, self.gain, self.rotary_start)

    @property
    def frequencies(self) -> Tensor:
        """ω_k after scaling (`inv_freq`), in radians per position: (rotary_dim/2,), float64."""
        return torch.tensor(self._frequencies, dtype=torch.float64, device="cpu")

    @classmethod
    def from_config(
        cls, config: ConfigSource, *, length: int | None = None, layer_type: str | None = None
    ) -> Self:
        """Return the RoPE of a Hugging Face model: its layout, rotary width and scaling.

        Args:
            config: a dict, or the path of a config.json or of its folder.
            length: the longest sequence that will be read, prompt and generated tokens together.
                Required by the scalings that depend on it (dynamic, LongRoPE).
            layer_type: such as "sliding_attention". Required where layers rotate differently.

        >>> RoPE.from_config({"model_type": "llama", "head_dim": 64, "rope_theta": 500000})
        RoPE(64, base=500000.0, layout='half', rotary_dim=64, scaling=None)
        """
        return cls(**rope_arguments(config, length=length, layer_type=layer_type))

    def _rotate_settings(self) -> object:
        """All that `rotate` depends on. While it stays the same, a KV cache reuses its keys."""
        return self._angles, self.layout, self.gain, self.rotary_start

    def __repr__(self) -> str:
        start = f"rotary_start={self.rotary_start}, " if self.rotary_start else ""
        return (
            f"{type(self).__name__}({self.head_dim}, base={self.base}, layout={self.layout!r}, "
            f"rotary_dim={self.rotary_dim}, {start}scaling={self._scaling})"
        )


def rotate_part(x: Tensor, angles: Tensor, layout: Layout, gain: float, start: int = 0) -> Tensor:
    """Rotate one pair per angle, from dimension `start` on. The other dimensions are unchanged."""
    stop = start + 2 * angles.shape[-1]
    if stop - start < x.shape[-1]:
        part = rotate_part(x[..., start:stop], angles, layout, gain)
        return torch.cat((x[..., :start], part, x[..., stop:]), dim=-1)
    if hand_sized(x):
        return (gain * rotate_pairs(x.to(angles.dtype), angles, layout)).to(x.dtype)
    return rotate_pairs_quickly(x, angles, gain, layout)


def convert_rope_layout(
    weight: Tensor,
    head_dim: int,
    *,
    source: Layout,
    target: Layout,
    rotary_dim: int | None = None,
    rotary_start: int = 0,
) -> Tensor:
    """Reorder a query or key projection that was trained in one layout, for use in the other.

    `weight` is a linear layer's weight (heads·Dh, D) or its bias (heads·Dh,). Convert the query's
    and the key's, and every score stays as it was. Returns a new tensor.

    >>> convert_rope_layout(torch.arange(6), 6, source="interleaved", target="half")
    tensor([0, 2, 4, 1, 3, 5])
    """
    head_dim = check_count("head_dim", head_dim)
    start = check_count("rotary_start", rotary_start, minimum=0)
    stop = start + _check_rotary_dim(head_dim, rotary_dim, start)
    if weight.ndim == 0 or len(weight) % head_dim:
        raise ValueError(
            f"weight has shape {tuple(weight.shape)}, whose first axis is not whole heads of "
            f"width {head_dim}. Pass one projection, shaped (heads * head_dim, ...)."
        )
    order = torch.arange(head_dim, device=weight.device)
    first, second = split_pairs(order[start:stop], check_layout(source, "source"))
    order[start:stop] = join_pairs(first, second, check_layout(target, "target"))
    return weight.unflatten(0, (len(weight) // head_dim, head_dim))[:, order].flatten(0, 1)


def _check_rotary_dim(head_dim: int, rotary_dim: int | None, start: int) -> int:
    room = head_dim - start
    if start and room < 2:
        raise ValueError(f"rotary_start is {start}, which leaves no pair of {head_dim}. Lower it.")
    width = room if rotary_dim is None else check_count("rotary_dim", rotary_dim, minimum=2)
    if width > room:
        after = f" from rotary_start={start} on" if start else ""
        raise ValueError(f"rotary_dim is {width}, but a head has only {room}{after}. Lower it.")
    if width % 2:
        default = "head_dim - rotary_start" if start else "head_dim"
        raise ValueError(
            f"{default if rotary_dim is None else 'rotary_dim'} is {width}, but RoPE rotates "
            "dimensions in pairs. Use an even head_dim, or an even rotary_dim to leave the "
            "remaining dimensions unchanged."
        )
    return width


def _scaled(omega: Tensor, scaling: Scaling | None) -> tuple[Tensor, float]:
    if scaling is None:
        return omega, 1.0
    wanted = "scaling must be a function from frequencies to (frequencies, attention factor)"
    if not callable(scaling):
        raise TypeError(f"{wanted}, not {scaling!r}.")
    with torch.device("cpu"):  # also while a model is being built on the meta device
        result = scaling(omega)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Tensor)):
        raise TypeError(f"{wanted}, but it returned {type(result).__name__}.")
    scaled, gain = result
    if scaled.shape != omega.shape or not scaled.isfinite().all():
        raise ValueError(f"scaling must return {len(omega)} finite frequencies, one per pair.")
    return scaled.detach().cpu().double(), check_number("a scaling's attention factor (gain)", gain)
