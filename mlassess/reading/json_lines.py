"""JSON lines: one object to a line, whose keys are the columns."""

import json
import re
from typing import Any

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.delimited import open_text
from mlassess.reading.files import File
from mlassess.reading.header import Names, check_width
from mlassess.reading.records import BATCH_VALUES, Records
from mlassess.reading.sheet import MalformedRows, Source

# Below a comment too, which is then refused as a line of JSON and not taken for a header.
_START = re.compile(r'\ufeff?(?:(?://|#|```).*\n)*\s*\[?\s*\{\s*("(\\.|[^"\\])*"\s*:|\})')


def is_json(file: File, reading: Reading) -> bool:
    with open_text(file, reading.encoding) as stream:
        return bool(_START.match(stream.read(4096)))


def open_json_lines(file: File, reading: Reading) -> Source:
    """A key that a line lacks is a missing value. Blank lines are no rows."""
    records, keys = Records(), dict[str, None]()
    with open_text(file, reading.encoding) as stream:
        while chunk := stream.readlines(16 * BATCH_VALUES):
            lines = filter(None, (line.removeprefix("\ufeff").strip() for line in chunk))
            rows, reasons = [], {}
            for number, line in enumerate(lines, records.n_rows + 1):
                row = _parsed(line)
                if row is None and number not in reading.skip_rows:
                    reasons[number] = f"It is no JSON object: {line}"
                rows.append(row or {})
                if not rows[-1].keys() <= keys.keys():
                    keys |= dict.fromkeys(rows[-1])
            check_width(file.name, len(keys))
            malformed = _malformed(file, reasons) if reasons else None
            if malformed and not keys:
                raise UserError(malformed.refusal)
            records.add([[row.get(key) for row in rows] for key in keys], len(rows), malformed)
    return Source(Names(file.name, [key.strip() for key in keys]), records.read, reading.skip_rows)


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
        if "\\u" in line:
            json.dumps(row, ensure_ascii=False).encode()  # half a surrogate pair is no text
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _malformed(file: File, reasons: dict[int, str]) -> MalformedRows:
    number = min(reasons)
    return MalformedRows(
        f"{file.name}, row {number} is not one whole JSON object. Write one object to a line, as "
        f"`jq -c '.[]'` does for an array, or list {number} in dataset.skip_rows.",
        reasons,
    )
