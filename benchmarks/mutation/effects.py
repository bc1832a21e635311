"""What a mutant does to a call's outputs, found without tunewright.

A mutant is compared with the same config unmutated. Both run on copies of the call, with guard
bands around each tensor, and with NaN or the largest integer in all that came from `torch.empty`.
It *changes an output beyond rounding* if, in any of six runs, it

- faults, or writes to a guard band;
- changes an integer;
- changes which floats are finite, as when it leaves unwritten what the original writes; or
- moves a float by more than the sum of
  - 2 units in the last place (ulps) of that value, in the output's type,
  - 4 times the output's noise: the most by which any of its elements differs, beyond one ulp,
    among the repeats and the two right configs, and
  - 32 float32 epsilons of the output's root mean square (rms).

Where the two right configs lay an output out differently, as with partial sums, only the repeats
count toward its noise.
"""

import math

import torch

RUNS = 6
ULPS, NOISES, FLOOR = 2, 4, 32 * torch.finfo(torch.float32).eps

# Right configs that are further apart than this share of the rms differ in layout, not rounding.
_MAX_NOISE = 0.25

_GUARD_BYTES = 256 << 10

# Two, so that no stray write can match both. They are small and finite, so that a stray read
# shows only if its value is used. As integers they are 0 and 1.
_GUARD_VALUES = (0.75, 1.5)


class Memory:
    """A call's tensors in one buffer on the host, where no mutant can reach them."""

    def __init__(self, tensors):
        self._tensors, self._spans, end = tensors, {}, 0
        for tensor in tensors.values():
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in self._spans:
                size = storage.nbytes()
                self._spans[storage.data_ptr()] = (tensor, end, size)
                end += 2 * _GUARD_BYTES + -(-size // 512) * 512
        self.device = next(iter(tensors.values())).device
        self.buffers = [self._filled(end, value) for value in _GUARD_VALUES]
        self.is_guard = torch.ones(end, dtype=torch.bool)
        for _, start, size in self._spans.values():
            self.is_guard[start + _GUARD_BYTES :][:size] = False

    def _filled(self, length, value):
        buffer = torch.empty(length, dtype=torch.uint8)
        for tensor, start, size in self._spans.values():
            buffer[start:].view(tensor.dtype).fill_(value)
            whole = tensor.detach().as_strided([size // tensor.itemsize], [1], 0)
            buffer[start + _GUARD_BYTES :][:size] = whole.view(torch.uint8).cpu()
        return buffer

    def views(self, buffer):
        """The tensors, with their strides and aliasing, in a copy of one of `buffers`."""
        return self._views(lambda start, size: buffer[start:][:size])

    def as_a_caller_has_them(self):
        """Separate allocations, with zeros for the poison, which might help a checker."""
        copies = {}
        for tensor, start, size in self._spans.values():
            data = self.buffers[0][start + _GUARD_BYTES :][:size].clone()
            if tensor.is_floating_point() and data.view(tensor.dtype).float().isnan().all():
                data.zero_()
            copies[start + _GUARD_BYTES] = data.to(self.device)
        return self._views(lambda start, _: copies[start])

    def _views(self, bytes_at):
        views = {}
        for name, tensor in self._tensors.items():
            _, start, size = self._spans[tensor.untyped_storage().data_ptr()]
            flat = bytes_at(start + _GUARD_BYTES, size).view(tensor.dtype)
            offset = flat.storage_offset() + tensor.storage_offset()
            views[name] = flat.as_strided(tensor.shape, tensor.stride(), offset)
        return views

    def run(self, launch, turn):
        """The tensors after `launch`, and whether the guard bands are whole."""
        before = self.buffers[turn % len(self.buffers)]
        buffer = before.to(self.device, copy=True)
        launch(self.views(buffer))
        after = buffer.cpu()
        return self.views(after), not ((after != before) & self.is_guard).any()


class Reference:
    """The outputs of the mutants' config unmutated, and how far rounding moves them."""

    def __init__(self, memory, control, baseline):
        self._memory = memory
        runs = [memory.run(control, turn) for turn in range(RUNS)] + [memory.run(baseline, 0)]
        if not all(is_inside for _, is_inside in runs):
            raise RuntimeError("the original writes outside its tensors")
        self._wanted, *repeats, other = (tensors for tensors, _ in runs)
        self.noise = {}
        for name, wanted in self._wanted.items():
            noise = max(_noise(each[name], wanted) for each in repeats)
            if math.isinf(noise):
                raise RuntimeError(f"the original does not repeat its `{name}`")
            between = _noise(other[name], wanted)
            is_rounding = between > noise and between <= _MAX_NOISE * _rms(wanted.double())
            self.noise[name] = between if is_rounding else noise

    def effect_of(self, launch):
        """In words, or `None` for a mutant that stays within rounding."""
        for turn in range(RUNS):
            tensors, is_inside = self._memory.run(launch, turn)
            changes = [] if is_inside else ["writes outside its tensors"]
            for name, wanted in self._wanted.items():
                if change := _change(tensors[name], wanted, self.noise[name]):
                    changes.append(f"`{name}`: {change}")
            if changes:
                return "; ".join(changes) + (f" (first in run {turn + 1})" if turn else "")
        return None


def _is_same(got, wanted):
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[wanted.itemsize]
    return torch.equal(got.view(bits), wanted.view(bits))


def _rms(values):
    finite = values[values.isfinite()]
    return finite.square().mean().sqrt().item() if finite.numel() else 0.0


def _distances(got, wanted):
    """For each element: how far it moved, which is infinite to or from NaN, and its ulp."""
    info, got, wanted = torch.finfo(wanted.dtype), got.double(), wanted.double()
    is_same = (got == wanted) | (got.isnan() & wanted.isnan())
    moved = (got - wanted).abs().nan_to_num(math.inf, math.inf).masked_fill(is_same, 0)
    size = wanted.abs().nan_to_num(0, 0).clamp(min=info.smallest_normal)
    return moved, size.log2().floor().exp2() * info.eps


def _noise(got, wanted):
    if _is_same(got, wanted):
        return 0.0
    if not wanted.is_floating_point():
        return math.inf
    moved, ulp = _distances(got, wanted)
    return (moved - ulp).clamp(min=0).max().item()


def _change(got, wanted, noise):
    if _is_same(got, wanted):
        return None
    if not wanted.is_floating_point():
        return f"{(got != wanted).sum()} of {wanted.numel()} integers differ"
    (moved, ulp), rms = _distances(got, wanted), _rms(wanted.double())
    is_beyond = moved > ULPS * ulp + NOISES * noise + FLOOR * rms
    if not is_beyond.any():
        return None
    count = f"{is_beyond.sum()} of {wanted.numel()} {str(wanted.dtype).removeprefix('torch.')}"
    if moved.isinf().any():
        return f"{count} differ, {moved.isinf().sum()} by being unwritten or not finite"
    ulps, share = (moved / ulp)[is_beyond].median(), moved[is_beyond].max() / rms
    return f"{count} move, by a median of {ulps:.3g} ulps and at most {share:.2g} of the rms"
