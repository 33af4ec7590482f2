"""Runs Sluice and its peers in turn, and reports the medians of their ratios."""
import contextlib
import resource
import statistics
import time
from dataclasses import dataclass, field
from typing import Callable, Iterator, Mapping, Optional

from harness.process import cpu_seconds, peak_rss

SLUICE = "Sluice"
COMMANDS = "commands"  # the programs that were run to their end, together


@dataclass
class Result:
    seconds: float = 0
    cpu: dict[str, float] = field(default_factory=dict)
    memory: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        cpu = ", ".join(f"{name} {used:.2f}" for name, used in self.cpu.items())
        memory = ", ".join(f"{name} {peak >> 20}" for name, peak in self.memory.items())
        return f"{self.seconds:9.4f} s   CPU s: {cpu}" + (memory and f"   peak MiB: {memory}")


Contender = Callable[[], Result]


def _commands_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def measuring(**processes: int) -> Iterator[Result]:
    """Fills in the result when the block ends. The processes, by their IDs, outlive it."""
    result = Result()
    before = {name: cpu_seconds(pid) for name, pid in processes.items()}
    commands, began = _commands_cpu(), time.monotonic()
    yield result
    result.seconds = time.monotonic() - began
    result.cpu = {name: cpu_seconds(pid) - before[name] for name, pid in processes.items()}
    result.cpu[COMMANDS] = _commands_cpu() - commands
    result.memory.update({name: peak_rss(pid) for name, pid in processes.items()})


def median_result(results: list[Result]) -> Result:
    """The median of each time, and the highest of each peak."""
    return Result(statistics.median(each.seconds for each in results),
                  {name: statistics.median(each.cpu[name] for each in results)
                   for name in results[0].cpu},
                  {name: max(each.memory[name] for each in results) for name in results[0].memory})


class Report:
    """Prints each run as it ends, and keeps one line for each goal."""

    def __init__(self, rounds: int, alone: bool) -> None:
        self.rounds = rounds
        self.alone = alone
        self.lines: list[str] = []

    def contest(self, title: str, sluice: Contender, peers: Mapping[str, Contender],
                goal: float) -> list[Result]:
        """The goal is the least that the best peer's time over Sluice's may be.

        All peers run in the first round, and only the fastest after it. Returns Sluice's runs.
        """
        contenders = {SLUICE: sluice, **({} if self.alone else peers)}
        results: dict[str, list[Result]] = {name: [] for name in contenders}
        best = ""
        print(f"\n{title}", flush=True)
        for _ in range(self.rounds):
            for name in [SLUICE, best] if best else contenders:
                results[name].append(contenders[name]())
                print(f"  {name:24}{results[name][-1]}", flush=True)
            best = min(contenders.keys() - {SLUICE}, key=lambda name: results[name][0].seconds,
                       default="")
        if best:
            ratios = [theirs.seconds / ours.seconds
                      for ours, theirs in zip(results[SLUICE], results[best])]
            self.figure(f"{title}: {best} over {SLUICE}", ratios, at_least=goal)
        self.lines += [f"    {name:24}{median_result(results[name])}"
                       for name in (SLUICE, best) if name]
        return results[SLUICE]

    def figure(self, title: str, values: list[float], at_least: Optional[float] = None,
               at_most: Optional[float] = None) -> None:
        median = statistics.median(values)
        if at_least is None:
            goal, met = f"at most {at_most:g}", at_most is not None and median <= at_most
        else:
            goal, met = f"at least {at_least:g}", median >= at_least
        self.lines.append(f"{title}: {median:.2f} ({min(values):.2f} to {max(values):.2f});"
                          f" {goal}: {'met' if met else 'MISSED'}")
