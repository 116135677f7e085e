"""One question asked with no cache, into an empty one and a second time, beside the peers."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from measure import INQUEST, WORK, Command, Cost, duration, side_by_side

CACHE = WORK / "cache"
BEFORE = os.environ.get("INQUEST_BEFORE")
HEADER = ["no cache", "fastest peer", "times as fast", "filling the cache", "second time",
          *(["the other build", "times as fast, and the second time"] if BEFORE else []),
          "other peers"]
Look = Callable[..., Command]  # takes the path of `inquest`, and options


def use_own_cache() -> None:
    os.environ.update(XDG_CACHE_HOME=str(CACHE), DEBUGINFOD_URLS="", INQUEST_NO_CACHE="")


def measure(look: Look, peers: Mapping[str, Command], budget: float = 2) -> dict[str, Cost]:
    def prepare(name: str) -> None:
        if name == "first":
            shutil.rmtree(CACHE, ignore_errors=True)

    own = {"cold": look(INQUEST, "--no-cache"), "first": look(INQUEST), "second": look(INQUEST)}
    if BEFORE:
        own["before"] = look(Path(BEFORE), "--no-cache")
    return side_by_side({**own, **peers}, budget=budget, prepare=prepare)


def times(own: Cost, other: Cost) -> str:
    return f"{other.cpu_seconds / own.cpu_seconds:,.1f}"


def named(name: str, cost: Cost) -> str:
    return f"{name} {cost.in_cpu_time()}" + (f" (status {cost.status})" if cost.status else "")


def row(work: str, costs: Mapping[str, Cost]) -> list[str]:
    peers = dict(costs)
    cold, first, second = (peers.pop(name) for name in ("cold", "first", "second"))
    before = peers.pop("before", None)
    if cold.status or first.status or second.status:
        raise SystemExit(f"Inquest failed on {work}")
    best, *others = sorted(peers.items(), key=lambda peer: peer[1].cpu_seconds)
    return [work, cold.in_cpu_time(), named(*best), times(cold, best[1]),
            f"{first.cpu_seconds / cold.cpu_seconds - 1:+.0%}", duration(second.cpu_seconds),
            *([before.in_cpu_time(), f"{times(cold, before)}; {times(second, before)}"]
              if before else []),
            "; ".join(named(*other) for other in others)]
