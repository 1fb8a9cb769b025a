"""`check --all-formulas` over a folder of workbooks: uv run python -m benchmarks.formula_corpus FOLDER"""

import sys
from collections import Counter
from pathlib import Path

from sheetevolve.calculation.audit import audit
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.syntax import Call, walk
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.workbook.reading import read_workbook


def count_formulas(folder: Path) -> Counter[str]:
    """`refused` are the unsupported formulas that use only functions on our list."""
    counts: Counter[str] = Counter()
    for path in sorted(folder.rglob("*.xlsx")):
        book = read_workbook(path)
        found, resolver = audit(book, book.sheets), Resolver(book)
        trees = (resolver.tree(cell) for cell in found.unsupported)
        refused = sum(
            all(part.name in {*FUNCTIONS, "LAMBDA"} for part in walk(tree) if isinstance(part, Call)) for tree in trees
        )
        counts.update(
            matched=len(found.matched), unsupported=len(found.unsupported), wrong=len(found.wrong), refused=refused
        )
    return counts


if __name__ == "__main__":
    print(dict(count_formulas(Path(sys.argv[1]))))
