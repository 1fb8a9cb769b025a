"""Times one hand-written model, and prints JSON: python -m benchmarks.plans PLAN SIZE

The time is that of importing the solver, building the model and solving it.
"""

import json
import sys
import time

from benchmarks.plans import PLANS

if __name__ == "__main__":
    assert not {"highspy", "casadi"} & sys.modules.keys(), "The solver's import would not be timed"
    started = time.perf_counter()
    optimum = PLANS[sys.argv[1]].by_hand(int(sys.argv[2]))
    seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "fitness": optimum.fitness, "adjustable_cells": optimum.values.size}))
