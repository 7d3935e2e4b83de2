"""Numbers and users' text, made fit to show."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from typing import Any

# Control codes, marks that reverse the direction of text, and what XML or UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line in which an escape code shows as itself."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def number(value: float | None, signed: bool = False, like: float = 0) -> str:
    """Four decimals for a score; for larger and smaller amounts, about as many digits.

    It has no more decimals than `like`, a larger number in the same column.
    """
    if value is None:
        return "n/a"
    size, sign = max(abs(value), like), "+" if signed else ""
    if size >= 1e10 or 0 < size < 1e-3:
        return f"{value:{sign}.3g}"
    decimals = 4 if size < 10 else 3 if size < 100 else 2 if size < 1000 else 0
    return f"{value:{sign}z,.{decimals}f}"


def rounded(value: float) -> str:
    """To three digits, which is all that a sentence needs."""
    value = float(f"{value:.3g}")
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:g}"


def share(value: float) -> str:
    """Whole percent, with more digits near either end, so that only all is 100% and none 0%."""
    edge = min(abs(value), abs(1 - value))
    decimals = 0 if edge == 0 or edge >= 0.02 else min(-math.floor(math.log10(100 * edge)) + 1, 4)
    return f"{value:,.{decimals}%}"


def joined(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def interval(estimate: Mapping[str, Any], signed: bool = False, like: float = 0) -> str:
    low, high = estimate.get("low"), estimate.get("high")
    return "n/a" if low is None else f"{number(low, signed, like)} to {number(high, signed, like)}"


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def override(key: str, value: object) -> str:
    """As it is typed on the command line, whose values are YAML."""
    is_word = isinstance(value, str) and value.isidentifier()
    is_word &= str(value).lower() not in ("null", "true", "false")
    return shlex.quote(f"{key}={value if is_word else json.dumps(value, ensure_ascii=False)}")


def as_yaml(section: object) -> str:
    """In short lines, to paste into a config."""
    import yaml

    style: Any = {"default_flow_style": None, "sort_keys": False, "allow_unicode": True}
    return str(yaml.safe_dump(section, width=64, **style)).rstrip()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
