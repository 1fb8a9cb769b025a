"""Laws recovered from 500 exact rows, in 5 s on one thread, with no units given.

uv run python -m benchmarks.discovery [feynman|nguyen|other] [SEED] [NAME...]

A law is recovered if the chosen formula fits those rows exactly, and has 1 - R^2 below 1e-10 on fresh points from
ranges half as wide again.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import sheetevolve
from benchmarks import laws

ROWS, SECONDS, TARGET = 500, 5, 110


def attempt(law: laws.Law, seed: int) -> tuple[bool, float, str]:
    from sheetevolve.discovery import finder  # noqa: F401  (so that loading it is not timed)

    rng, started = np.random.default_rng(seed), time.perf_counter()
    found = sheetevolve.discover(*law.sample(rng, ROWS), names=[*law.bounds()], time_limit=SECONDS, seed=seed)
    elapsed, (inputs, values) = time.perf_counter() - started, law.sample(rng, 1000, stretch=1.5)
    with np.errstate(all="ignore"):
        holds = np.mean((found.predict(inputs) - values) ** 2) < 1e-10 * values.var()
    return bool(found.exact and holds), elapsed, found.formula


def main(group: str = "feynman", seed: str = "1", *names: str) -> bool:
    chosen = [law for law in getattr(laws, group.upper()) if law.name in names or not names]
    count = 0
    with ProcessPoolExecutor() as pool:
        for law, (is_recovered, elapsed, formula) in zip(chosen, pool.map(partial(attempt, seed=int(seed)), chosen)):
            count += is_recovered
            print(f"{law.name:10} {'yes' if is_recovered else 'NO':3} {elapsed:4.1f} s  {formula}", flush=True)
    print(f"Recovered {count} of {len(chosen)}")
    return count >= TARGET or len(chosen) < len(laws.FEYNMAN)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
