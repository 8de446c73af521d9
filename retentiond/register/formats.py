"""The register as a spreadsheet and as a page. Names are untrusted in both."""

import base64
import csv
import hashlib
import io
import json
import unicodedata
from importlib.resources import files
from string import Template
from typing import Any

from retentiond.base.printable import printable
from retentiond.register.rows import COLUMNS


def to_csv(document: dict[str, Any]) -> str:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet that splits at semicolons cannot start a cell inside a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(item[column]) for column in COLUMNS] for item in document["items"])
    return text.getvalue()


def to_html(document: dict[str, Any]) -> str:
    style, script, page = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
    )
    # Most values repeat, so each is written once and a row holds their numbers.
    numbers: dict[tuple[type, Any], int] = {}
    rows = [
        [numbers.setdefault((type(item[column]), item[column]), len(numbers)) for column in COLUMNS]
        for item in document["items"]
    ]
    data = {key: printable(document[key]) for key in ("at", "mode", "state_dir", "ledger_head")} | {
        "columns": COLUMNS,
        "values": [printable(value) if isinstance(value, str) else value for _, value in numbers],
        "rows": rows,
        "findings": [printable(f"{one['item']}: {one['reason']}") for one in document["findings"]],
    }
    # With no `<` in it, nothing can end the element that holds it.
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    hashes = {"style_hash": _digest(style), "script_hash": _digest(script)}
    return Template(page).substitute(hashes, style=style, script=script, data=payload)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if unicodedata.normalize("NFKC", text.lstrip()[:1]).startswith(("=", "+", "-", "@")) else text


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
