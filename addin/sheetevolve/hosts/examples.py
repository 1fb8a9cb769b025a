"""The sample workbooks."""

from pathlib import Path

from platformdirs import user_documents_path

from sheetevolve.workbook.saving import make_folder, write_file

_PACKAGE = Path(__file__).resolve().parents[1]


def sample_files() -> list[Path]:
    """A wheel carries them inside the package; a checkout has them in workbooks/."""
    folder = _PACKAGE / "samples" if (_PACKAGE / "samples").is_dir() else _PACKAGE.parents[1] / "workbooks"
    return sorted(path for path in folder.glob("[A-Z]*.xlsx") if path.stem.isupper())


def copy_examples(folder: Path) -> list[Path]:
    """A copy that the user has changed is never replaced: the fresh one gets a number."""
    make_folder(folder)
    copies = []
    for sample in sample_files():
        target, content = folder / sample.name, sample.read_bytes()
        same = target.is_file() and target.read_bytes() == content
        copies.append(target if same else write_file(target, content, replace=False))
    return copies


def own_samples() -> list[Path]:
    """Copies in the user's documents, with GeneHunter's first."""
    copies = copy_examples(user_documents_path() / "sheetevolve samples")
    return sorted(copies, key=lambda path: not path.name.startswith("GHSAMPLE"))
