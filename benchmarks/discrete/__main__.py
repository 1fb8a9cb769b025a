"""Solves one hand-written model on every core, and prints JSON: python -m benchmarks.discrete NAME SIZE SECONDS"""

import json
import sys

from ortools.sat.python import cp_model

from benchmarks.discrete import PROBLEMS

if __name__ == "__main__":
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    PROBLEMS[sys.argv[1]].by_hand(int(sys.argv[2]), model)
    solver.parameters.max_time_in_seconds = float(sys.argv[3])
    status = {cp_model.OPTIMAL: "optimal", cp_model.FEASIBLE: "feasible"}.get(solver.solve(model), "infeasible")
    print(json.dumps({"status": status, "fitness": solver.objective_value}))
