"""Where torch computes, in what precision, and from which seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from matchwell.errors import InputError
from matchwell.runtime import thread_count


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a GPU when there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"torch cannot use the device {name!r} here. Use 'cpu', or leave device out."
        ) from error


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    """A context for forward passes: bfloat16 where the hardware has it, and float32 elsewhere."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch and apply the job's thread count, leaving the caller's own as they were."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_num_threads(thread_count())
        try:
            yield
        finally:
            torch.set_num_threads(threads)
