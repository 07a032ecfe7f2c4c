"""Reads and extends pandas and polars frames, without importing either package."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol

from ._native import Error


class Frame(Protocol):
    """A pandas or polars `DataFrame`."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


def is_frame_of(package: str, value: object) -> bool:
    # A caller that has a frame has imported its package.
    module = sys.modules.get(package)
    return module is not None and isinstance(value, module.DataFrame)


def is_frame(value: object) -> bool:
    return is_frame_of("pandas", value) or is_frame_of("polars", value)


def list_rows(frame: Any) -> list[dict[str, Any]]:
    """Returns the rows, with `None` for missing values. A named level of a pandas index is a column."""
    if is_frame_of("polars", frame):
        return list(frame.to_dicts())
    columns = [(str(name), column) for name, column in frame.items()]
    names = [name for name, _ in columns]
    for name in names:
        if names.count(name) > 1:
            raise Error(f"the frame has several columns named `{name}`; rename or remove all but one")
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in names:
            columns.append((str(name), frame.index.get_level_values(level)))
    rows: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name, column in columns:
        for row, value, is_missing in zip(rows, column.tolist(), column.isna(), strict=True):
            row[name] = None if is_missing else value
    return rows


def add_columns(
    frame: Any,
    predicted: Sequence[str | None],
    probabilities: dict[str, list[float | None]],
) -> Any:
    """Returns a copy of `frame` with the columns `predicted` and `p_LABEL`."""
    if is_frame_of("polars", frame):
        polars = sys.modules["polars"]
        return frame.with_columns(
            polars.Series("predicted", predicted, polars.String),
            *(polars.Series(f"p_{label}", values, polars.Float64) for label, values in probabilities.items()),
        )
    pandas = sys.modules["pandas"]
    # Arrays are assigned by position. A Series would be aligned on the index, which may have duplicates.
    return frame.assign(
        predicted=pandas.Series(predicted).array,
        **{f"p_{label}": pandas.Series(values, dtype="float64").array for label, values in probabilities.items()},
    )
