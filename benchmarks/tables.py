"""Formulas for real tables, beside a linear regression with dummy columns and gradient boosting.

uv run --with scikit-learn --with pandas python -m benchmarks.tables FILE.csv:TARGET...

Each side learns from three quarters of the rows, and is scored by R squared on the others, over three splits.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import sympy
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import sheetevolve
from sheetevolve.discovery.features import MOST_VALUES

SECONDS, SPLITS = 10, 3


def scores(path: str, target: str, seed: int) -> tuple[list[float], str]:
    table = pd.read_csv(path).dropna()
    y, x = table[target].to_numpy(float), table.drop(columns=target)
    x = x[[name for name in x if pd.api.types.is_numeric_dtype(x[name]) or x[name].nunique() <= MOST_VALUES]]
    test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 4])
    found = sheetevolve.discover(x.to_numpy(object)[train], y[train], names=[*x], time_limit=SECONDS, seed=seed)
    dummies = pd.get_dummies(x, drop_first=True).to_numpy(float)
    peers = (x.fit(dummies[train], y[train]) for x in (LinearRegression(), GradientBoostingRegressor(random_state=0)))
    predictions = [found.predict(x.to_numpy(object)[test]), *(peer.predict(dummies[test]) for peer in peers)]
    expression = sympy.sympify(found.expression, {name: sympy.Symbol(name) for name in found.inputs.symbols})
    terms = max(len(sympy.Add.make_args(part)) for part in sympy.preorder_traversal(expression))
    return [*(r2_score(y[test], x) for x in predictions), found.accuracy.held_out_r2, terms], found.formula


def main(*tables: str) -> None:
    print("| Table | sheetevolve | Linear regression | Gradient boosting | As we reported it | Most terms |")
    with ProcessPoolExecutor() as pool:
        runs = [pool.map(partial(scores, *table.rsplit(":", 1)), range(1, SPLITS + 1)) for table in tables]
        for table, run in zip(tables, runs):
            figures, formulas = zip(*run)
            for own, formula in zip(figures, formulas):
                print("   ", np.round(own, 3), formula, file=sys.stderr)
            means = " | ".join(f"{x:.3f}" for x in np.mean(figures, axis=0)[:-1])
            print(f"| {table} | {means} | {max(x[-1] for x in figures)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
