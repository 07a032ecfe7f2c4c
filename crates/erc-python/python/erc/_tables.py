"""Serialises lists and frames as JSON, which the command line's table reader then reads."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from typing import Any, TypeAlias

from ._frames import Frame, is_frame, list_rows

StrPath: TypeAlias = str | os.PathLike[str]
Message: TypeAlias = Mapping[str, Any]
Support: TypeAlias = (
    StrPath
    | Frame
    | Iterable[StrPath | Frame]
    | Iterable[tuple[str, str]]
    | Iterable[Message]
    | Iterable[Sequence[Message]]
)
# A name for errors, and its JSON. A path or a corpus name has no JSON.
Source: TypeAlias = tuple[str, bytes | None]


def convert_value(value: Any) -> Any:
    """Converts a value that JSON has no type for."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return dict(value)
    # NumPy's scalars and arrays.
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value)


def encode_records(records: Sequence[object]) -> bytes:
    return json.dumps(records, default=convert_value, skipkeys=True).encode()


def list_items(values: Any, parameter: str) -> list[Any]:
    """Rejects the iterables whose items are characters, keys or columns."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"`{parameter}` must be a list or a DataFrame, not {type(values).__name__}")
    return list(values)


def is_conversation(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, Mapping) for item in value)


def is_example(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[0], str)


def list_support_sources(support: Any) -> list[Source]:
    def is_source(value: object) -> bool:
        return isinstance(value, str | os.PathLike) or is_frame(value)

    items = [support] if is_source(support) else list_items(support, "support")
    if not items:
        raise ValueError("`support` is empty; give labelled messages, or give `labels` instead")
    if all(map(is_source, items)):
        name = "the support frame" if len(items) == 1 else "support frame {}"
        return [
            (name.format(number), encode_records(list_rows(item))) if is_frame(item) else (os.fspath(item), None)
            for number, item in enumerate(items, 1)
        ]
    if all(isinstance(item, Mapping) for item in items) or all(map(is_conversation, items)):
        content = encode_records(items)
    elif all(map(is_example, items)):
        content = encode_records([{"text": text, "label": label} for text, label in items])
    else:
        raise TypeError(
            "the items of `support` must all be (text, label) pairs, all dicts, all lists of dicts, "
            "or all paths and DataFrames"
        )
    return [("the support list", content)]
