"""The same problems, modelled by hand for a specialist: python -m benchmarks.by_hand NAME SEED SECONDS

Each runs in a process of its own, so that it shares nothing with our search.
"""

import sys

import numpy as np

from benchmarks import problems


def _by_pyvrp(places: np.ndarray, vans: int, capacity: int, seconds: float) -> float:
    from pyvrp import Model
    from pyvrp.stop import MaxRuntime

    model = Model()
    stops = [model.add_depot(*places[0, :2].tolist())]
    stops += [model.add_client(x, y, delivery=load) for x, y, load in places[1:].tolist()]
    model.add_vehicle_type(vans, capacity=capacity)
    distances = np.floor(np.linalg.norm(places[:, None, :2] - places[:, :2], axis=2) + 0.5).astype(int).tolist()
    for start, row in zip(stops, distances):
        for end, distance in zip(stops, row):
            model.add_edge(start, end, distance)
    return model.solve(MaxRuntime(seconds), display=False).cost()


def tour(seed: int, seconds: float) -> float:
    return _by_pyvrp(problems.places(seed, 300), 1, 10**6, seconds)


def routes(seed: int, seconds: float) -> float:
    return _by_pyvrp(problems.places(seed, 81), problems.VANS, problems.CAPACITY, seconds)


def job_shop(seed: int, seconds: float) -> float:
    from ortools.sat.python import cp_model

    model, (machines, times) = cp_model.CpModel(), problems.jobs(seed)
    end, queues = model.new_int_var(0, int(times.sum()), ""), {}
    for steps in np.dstack((machines, times)).tolist():
        ready = 0
        for machine, time in steps:
            start = model.new_int_var(0, int(times.sum()), "")
            model.add(start >= ready)
            queues.setdefault(machine, []).append(model.new_fixed_size_interval_var(start, time, ""))
            ready = start + time
        model.add(end >= ready)
    for queue in queues.values():
        model.add_no_overlap(queue)
    model.minimize(end)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.solve(model)
    return solver.objective_value


def commitment(seed: int, seconds: float) -> float:
    from pyscipopt import Model, quicksum

    model, costs, delivered = Model(), [], []
    for fixed, unit, square, least, most in problems.plants(seed).tolist():
        runs, output, cost = model.addVar(vtype="B"), model.addVar(ub=most), model.addVar()
        model.addConss([output >= least * runs, output <= most * runs])
        model.addCons(cost >= fixed * runs + unit * output + square * output**2 + 6 * output**0.7)
        costs.append(cost)
        delivered.append(output - 0.0004 * output**2)
    model.addCons(quicksum(delivered) == problems.DEMAND)
    model.setObjective(quicksum(costs))
    model.hideOutput()
    model.setParam("limits/time", seconds)
    model.optimize()
    return model.getObjVal()


if __name__ == "__main__":
    print(globals()[sys.argv[1]](int(sys.argv[2]), float(sys.argv[3])))
