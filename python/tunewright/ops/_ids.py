"""Turns an id out of range into an exception. A device assert would ruin the CUDA context."""

import threading

import torch
from torch import Tensor


class _Alarms(threading.local):
    def __init__(self) -> None:
        self.quiet: dict[torch.device, Tensor] = {}


_alarms = _Alarms()


def alarm_for(ids: Tensor) -> Tensor:
    """A zero for a kernel to overwrite if it meets such an id."""
    if _is_capturing(ids):
        return ids.new_empty(1, dtype=torch.int32)
    # It is put back once it has been read as zero, which saves clearing one for each call.
    alarm = _alarms.quiet.pop(ids.device, None)
    return ids.new_zeros(1, dtype=torch.int32) if alarm is None else alarm


def forget_alarms() -> None:
    """`torch.compile` warms a CUDA graph up in a pool, where only outputs may outlive the call."""
    _alarms.quiet.clear()


def raise_if_set(
    alarm: Tensor, name: str, ids: Tensor, count: int, ignored: int | None = None
) -> None:
    """Waits for the device, which a CUDA graph cannot."""
    if _is_capturing(ids):
        return
    if not alarm.item():
        _alarms.quiet[ids.device] = alarm
        return
    is_wrong = (ids < 0) | (ids >= count)
    if ignored is not None:
        is_wrong &= ids != ignored
    place = is_wrong.nonzero()[0].tolist()
    raise IndexError(f"{name}{place} is {ids[tuple(place)].item()}; give 0 to {count - 1}")


def _is_capturing(ids: Tensor) -> bool:
    return bool(ids.is_cuda and torch.cuda.is_current_stream_capturing())
