"""A roster, a project and a packing, drawn from a seed: each as a sheet in two layouts, and as a model for CP-SAT.

Each module has SIZES, LAYOUTS, `sheet(size, layout)` and `by_hand(size, model)`.
"""

from benchmarks.discrete import packing, project, roster

PROBLEMS = {"roster": roster, "project": project, "packing": packing}
