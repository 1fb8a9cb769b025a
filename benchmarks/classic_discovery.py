"""Ferreira's success rates for GEP, and Gustafson's trends for tree GP.

uv run python -m benchmarks.classic_discovery [PLOT.png]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from sheetevolve.discovery.gep import Gep, GepSettings, relative_shortfall
from sheetevolve.discovery.gp import Diversity, GpSettings, TreeGp
from sheetevolve.discovery.kernel import predict
from sheetevolve.discovery.request import drive
from sheetevolve.output.plot import plot_png
from sheetevolve.search.options import SearchOptions
from workbooks.polynom import Floats

RUNS = 100
FERREIRA = {
    "Multigenic": (GepSettings(best_fitness=5000), 93, (84, 100)),
    "Multigenic, with constants": (GepSettings(pool=5, best_fitness=5000), 49, (33, 63)),
    "Unigenic": (GepSettings(genes=1, head=24, best_fitness=5000), 26, (20, 48)),
    "Unigenic, with constants": (GepSettings(genes=1, head=24, pool=5, best_fitness=5000), 4, (0, 11)),
}


def solves_sextic(settings: GepSettings, seed: int) -> bool:
    x = np.random.default_rng([seed, 6]).uniform(-1, 1, (1, 50))
    y = (x**6 - 2 * x**4 + x**2)[0]
    driver = drive(
        Gep(1, settings, seed), lambda trees: relative_shortfall(predict(trees, x), y), SearchOptions(generations=200)
    )
    return driver.best.cost == 0


def ferreira() -> bool:
    print("| GEP on the sextic | Published | Ours | Expected for 100 runs |\n|---|---|---|---|")
    inside, started = True, time.perf_counter()
    for name, (settings, published, (low, high)) in FERREIRA.items():
        successes = sum(solves_sextic(settings, seed) for seed in range(RUNS))
        inside &= low <= successes <= high
        print(f"| {name} | {published}% | {successes}% | {low} to {high} |", flush=True)
    print(f"{time.perf_counter() - started:.0f} s\n")
    return inside


def diversity(x: Floats, y: Floats, reach: float, seed: int) -> list[Diversity]:
    """Errors are rounded to 10 decimals, or selection would chase the rounding errors of exact fits."""
    gp = TreeGp(1, GpSettings(constants=(-reach, reach), crossover=1, mutation=0, record_diversity=True), seed)
    with np.errstate(all="ignore"):
        drive(
            gp,
            lambda trees: np.square(predict(trees, x[None]) - y).sum(axis=1).round(10),
            SearchOptions(generations=100),
        )
    return gp.diversity


def gustafson(plot: Path) -> bool:
    """His polynomials' roots are not published, so ours are drawn from a seed."""
    left, both = np.arange(-50, 0) / 50, np.arange(-25, 25) / 25
    roots = np.random.default_rng(0).uniform(-1, 1, 11)
    families = [
        {
            f"Binomial-3, {name}": (left, (1 + left) ** 3, reach)
            for name, reach in (("unity", 1), ("ten", 10), ("hundred", 100))
        },
        {f"Degree {n}": (both, np.prod(both[:, None] - roots[:n], axis=1), 1) for n in (3, 7, 11)},
    ]
    print("| Tree GP, last generation | Size | Entropy | Edit distance |\n|---|---|---|---|")
    panels, as_published = {}, True
    for family in families:
        with ThreadPoolExecutor(2) as pool:
            means = {
                name: np.mean([*pool.map(partial(diversity, *problem), range(RUNS))], axis=0)
                for name, problem in family.items()
            }
        for name, mean in means.items():
            print(f"| {name} | {mean[-1, 2]:.0f} | {mean[-1, 0]:.2f} | {mean[-1, 1]:.2f} |", flush=True)
        easy, _, hard = (mean[-1] for mean in means.values())
        as_published &= hard[0] > easy[0] and hard[1] < easy[1] and hard[2] > easy[2]
        for column, label in enumerate(("Entropy", "Edit distance", "Size")):
            panels[label + " " * len(panels)] = {name: mean[:, column] for name, mean in means.items()}
    plot.write_bytes(plot_png("Harder problems: more entropy, less edit distance, larger trees", range(101), panels))
    return as_published


if __name__ == "__main__":
    sys.exit(not all([ferreira(), gustafson(Path(sys.argv[1] if sys.argv[1:] else "gustafson.png"))]))
