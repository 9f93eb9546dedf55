"""A scheme on trial: small models that hold copies of it, and a way to compare two runs."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from course_lib._checks import check_count
from course_lib._language import N_, _
from course_lib.attention import default_positions
from course_lib.models import ModelConfig, SchemeFactory
from course_lib.models.config import Schemes, schemes_by_layer
from course_lib.models.stack import Stack

TOLERANCES = {torch.float64: 1e-4, torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.12}
"""How far two runs may differ, as a share of their size. A float64 model may hold float32 parts."""
Grid = tuple[int, ...] | None


@dataclass(frozen=True)
class ModelOutput:
    """An output, and the gradient that it sends to each trainable parameter (None for none)."""

    output: Tensor
    gradients: dict[str, Tensor | None]


class _Stack(Stack):
    """A stack that gives coordinates to a scheme with axes, so that one law serves all schemes."""

    def __init__(self, config: ModelConfig, causal: bool, length: int, grid: Grid) -> None:
        super().__init__(config, causal=causal)
        self.length, self.grid, self.n_axes = length, grid, 1

    def coordinates(self, positions: Tensor) -> Tensor:
        """Return a position on the grid for each one from 0 to length − 1."""
        if self.grid is None and self.n_axes == 1:
            return positions
        if self.grid is None:  # each axis runs at another pace
            cells = (
                torch.arange(self.length)[:, None] * torch.arange(1, self.n_axes + 1) % self.length
            )
        else:
            sizes, generator = torch.tensor(self.grid), torch.Generator().manual_seed(0)
            cells = torch.randint(2**31, (self.length, len(sizes)), generator=generator) % sizes
            cells[0], cells[1] = 0, sizes - 1  # opposite corners, for the longest offsets
        cells = cells.to(positions.device)
        return cells[positions, 0] if self.n_axes == 1 else cells[torch.atleast_2d(positions)]

    def contextual_vectors(self, tokens: Tensor, **options: Any) -> Tensor:
        """Also takes `shift`, which is added to the positions once they are on the grid."""
        shift = options.pop("shift", None)
        if self.n_axes != 1 or self.grid or shift is not None:
            if (positions := options.get("positions")) is None:
                masks = {name: options.get(name) for name in ("key_mask", "documents")}
                positions = default_positions(tokens.shape[1], **masks, device=tokens.device)
                positions = positions + len(options.get("cache") or ())
            options["positions"] = self.coordinates(positions) + (0 if shift is None else shift)
        return super().contextual_vectors(tokens, **options)


class Trial:
    """An encoder and a decoder. Each run gets its own copy of the scheme, never called before."""

    def __init__(
        self,
        factory: SchemeFactory | Schemes,
        config: ModelConfig,
        length: int,
        grid: Grid,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.config, self.length, self.device, self.dtype = config, length, device, dtype
        self.grid, self._models, self._schemes = grid, {}, {}
        for kind, causal in ((N_("a decoder"), True), (N_("an encoder"), False)):
            self._models[kind] = _Stack(config, causal, length, grid).to(device, dtype).eval()
            self._schemes[kind] = deepcopy(schemes_by_layer(factory, self._models[kind].shape))
            for parameter in nn.ModuleList(self._schemes[kind]).parameters():
                _randomise(parameter)
            counts = (check_count("n_axes", scheme.n_axes) for scheme in self._schemes[kind])
            self.n_axes = self._models[kind].n_axes = max(counts)
        self.kinds = tuple(self._models)
        self.name = ", ".join(dict.fromkeys(type(s).__name__ for s in self._schemes["a decoder"]))

    def model(self, kind: str) -> Stack:
        """Return "a decoder" or "an encoder", with a fresh copy of the scheme."""
        self._models[kind].set_scheme(deepcopy(self._schemes[kind]))
        return self._models[kind]

    def tokens(self, batch: int, seed: int = 0) -> Tensor:
        """Return random tokens, (batch, length)."""
        generator = torch.Generator().manual_seed(seed)
        ids = torch.randint(self.config.vocab_size, (batch, self.length), generator=generator)
        return ids.to(self.device)

    def slots(self) -> Tensor:
        """Return 0 to length − 1."""
        return torch.arange(self.length, device=self.device)

    def positions(self, kind: str, key_mask: Tensor | None = None) -> Tensor:
        """Return the positions of a row's tokens, with as many axes as the scheme has."""
        plain = default_positions(self.length, key_mask=key_mask, device=self.device)
        return self._models[kind].coordinates(plain)

    def noise(self, *shape: int) -> Tensor:
        """Return normal random numbers, always the same for one shape."""
        values = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
        return values.to(self.device, self.dtype)

    def run(self, kind: str, compute: Callable[[Stack], Tensor]) -> ModelOutput:
        """Return `compute(model)`, and the gradients of a random weighted sum of it."""
        model = self.model(kind)
        output = compute(model)
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        gradients = torch.autograd.grad(
            output, list(trained.values()), self.noise(*output.shape), allow_unused=True
        )
        return ModelOutput(output.detach(), dict(zip(trained, gradients, strict=True)))

    def differences(
        self, situation: str, found: ModelOutput, expected: ModelOutput
    ) -> Iterator[str]:
        """Yield a sentence for each way in which two runs differ by more than rounding."""
        tolerance, size = TOLERANCES[self.dtype], _size(expected.output)
        if not (gap := _size(found.output - expected.output)) <= tolerance * size:
            yield _("{situation}, outputs of size {size:.2g} are off by {gap:.2g}.").format(
                situation=situation, size=size, gap=gap
            )
        # A gradient that is zero on paper is all rounding, so it is judged by the others' size.
        sizes = {name: _size(gradient) for name, gradient in expected.gradients.items()}
        floor = 0.1 * max(sizes.values())
        for name, wanted in expected.gradients.items():
            got = found.gradients[name]
            gap = (
                max(_size(got), sizes[name])
                if got is None or wanted is None
                else _size(got - wanted)
            )
            if not gap <= tolerance * max(sizes[name], floor):
                yield (
                    _(
                        "{situation}, the outputs agree but the gradient of {name}, of size "
                        "{size:.2g}, is off by {gap:.2g}."
                    ).format(situation=situation, name=name, size=sizes[name], gap=gap)
                )


def _size(x: Tensor | None) -> float:
    return 0.0 if x is None else float(x.abs().max())


@torch.no_grad()
def _randomise(parameter: Tensor) -> None:
    """Move a parameter well away from zero, where a new table would hide any fault.

    Numbers of one sign may be rates or slopes that go under a root or a logarithm, so they keep it.
    """
    if not parameter.requires_grad:
        return
    if (parameter > 0).all() or (parameter < 0).all():
        parameter.sign_().mul_(torch.empty(parameter.shape).uniform_(0.25, 0.75).to(parameter))
    else:
        parameter.copy_(0.5 * torch.randn(parameter.shape))
