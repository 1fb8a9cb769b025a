"""The manual as web pages, since Windows has no program that shows Markdown."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from sheetevolve.excel.journal import state_folder
from sheetevolve.workbook.saving import make_folder, write_file

_PACKAGE = Path(__file__).resolve().parents[1]
_FIRST_PAGES = "excel", "tutorial", "recipes", "models", "discovery", "terms"
_PAGE = """<!doctype html><meta charset="utf-8"><title>sheetevolve</title><style>
:root {{ color-scheme: light dark }} body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 58em; margin: 2em auto }}
td, th {{ border-bottom: 1px solid #8885; padding: .3em .6em; text-align: left; vertical-align: top }}
table {{ border-collapse: collapse }} pre {{ background: #8882; padding: .8em; overflow: auto }}
img {{ max-width: 100% }}
</style><nav>{menu}</nav>{body}"""


def write_manual() -> Path:
    """Returns the page to open. A wheel carries the manual inside the package; a checkout has it in docs/."""
    source = _PACKAGE / "manual" if (_PACKAGE / "manual").is_dir() else _PACKAGE.parents[1] / "docs"
    folder = make_folder(state_folder() / "manual")
    names = dict.fromkeys([*_FIRST_PAGES, *sorted(page.stem for page in source.glob("*.md"))])
    menu = " &middot; ".join(f'<a href="{name}.html">{name.replace("-", " ").capitalize()}</a>' for name in names)
    for name in names:
        body = MarkdownIt().enable("table").render((source / f"{name}.md").read_text(encoding="utf-8"))
        body = re.sub(r'(href="[\w-]+)\.md', r"\1.html", body)
        body = re.sub(r"<h2>(.*?)</h2>", _with_anchor, body)
        write_file(folder / f"{name}.html", _PAGE.format(menu=menu, body=body).encode())
    for picture in source.glob("*.png"):
        write_file(folder / picture.name, picture.read_bytes())
    return folder / f"{_FIRST_PAGES[0]}.html"


def _with_anchor(heading: re.Match[str]) -> str:
    anchor = "-".join(re.findall(r"[\w-]+", heading[1].lower()))
    return f'<h2 id="{anchor}">{heading[1]}</h2>'
