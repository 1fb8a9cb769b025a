from pathlib import Path

from workbooks import discovery, ghsample, polynom, recipes
from workbooks.page import build

BOOKS = {
    "GHSAMPLE.xlsx": [polynom.classic, *ghsample.SHEETS],
    "EXTENSIONS.xlsx": polynom.EXTENSIONS,
    "RECIPES.xlsx": recipes.SHEETS,
    "DISCOVERY.xlsx": discovery.SHEETS,
}

if __name__ == "__main__":
    for name, sheets in BOOKS.items():
        print(build(Path(__file__).with_name(name), sheets))
