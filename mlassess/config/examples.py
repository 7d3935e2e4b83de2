"""The commented configs that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent
_TABLE = "made-up-auctions.csv"


def example_names() -> list[str]:
    return sorted(path.stem for path in (_ROOT / "configs").glob("*.yaml"))


def write_example(name: str, destination: Path) -> None:
    """Write the config and, if it reads the made-up table, that table beside it."""
    text = (_ROOT / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
    table = destination.with_name(_TABLE)
    if _TABLE in text and not table.exists():
        table.write_bytes((_ROOT / "data" / _TABLE).read_bytes())
    destination.write_text(text.replace(f"../data/{_TABLE}", _TABLE), encoding="utf-8")
