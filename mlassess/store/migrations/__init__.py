"""A run of an earlier format in today's forms. It is migrated as it is read, never rewritten."""

import json
from collections.abc import Callable
from typing import Any

from mlassess.store.migrations import format_1, format_2


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    return format_1.migrate_record(record) if record.get("format") == 1 else record


def stored_name(version: int, name: str) -> str:
    """The file that holds what `name` does today."""
    return format_1.stored_name(name) if version == 1 else name


def migrate_document(
    version: int, name: str, read: Callable[[str], bytes], stored: list[str]
) -> bytes:
    """Today's document `name`, from a run whose files are `stored`. ValueError if it is damaged."""
    content = format_1.migrate_document(name, read, stored) if version == 1 else read(name)
    try:
        document = format_2.migrate_document(name, json.loads(content))
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"it lacks {error}") from None
    return json.dumps(document).encode()
