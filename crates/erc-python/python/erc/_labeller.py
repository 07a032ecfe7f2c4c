"""The class `Labeller`, which converts Python values for `_native`."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, overload

from . import _libtorch, _native
from ._frames import Frame, add_columns, is_frame, list_rows
from ._tables import (
    Message,
    StrPath,
    Support,
    encode_records,
    is_conversation,
    list_items,
    list_support_sources,
)

Columns: TypeAlias = Mapping[str, str | Sequence[str]]
FrameT = TypeVar("FrameT", bound=Frame)


class Prediction(TypedDict):
    """One message's result. Both values are `None` for a role that the support has no label for."""

    predicted: str | None
    probabilities: dict[str, float] | None


def list_strings(values: str | Iterable[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else list(() if values is None else values)


def format_assignments(values: Mapping[Any, Any] | None) -> list[str]:
    """Formats a mapping as the values of a repeated `KEY=VALUE` option."""
    assignments = []
    for key, value in (values or {}).items():
        for item in value if isinstance(value, list | tuple) else [value]:
            assignments.append(f"{key}={'' if item is None else item}")
    return assignments


class Labeller:
    """Labels messages with a saved model, a support set or bare labels, as `erc predict` does.

    Any thread may call it. Calls on one labeller run one at a time, and release the GIL.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        *,
        support: Support | None = None,
        labels: Iterable[str] | Mapping[str, str | None] | None = None,
        columns: Columns | None = None,
        header: Sequence[str] | None = None,
        sheet: str | None = None,
        roles: Mapping[str, str] | None = None,
        label_map: Mapping[str, str | None] | None = None,
        background: str | Iterable[str] | None = None,
        no_background: bool = False,
        blanks: Literal["background", "unlabelled"] | None = None,
        ignore_roles: bool = False,
        causal: bool = False,
        encoder: StrPath | None = None,
        precision: Literal["auto", "fp32", "bf16", "int8"] | None = None,
        device: Literal["cpu"] | int = "cpu",
        offline: bool = False,
    ) -> None:
        """Loads the encoder, and fits a classifier if there is a `support` or `labels`.

        Args:
            model: A directory that `save`, `erc predict --save` or `erc train` wrote.
            support: Labelled messages: a path, a corpus name, a frame, or a list of those; or a
                list of `(text, label)` pairs, of rows as dicts, or of conversations as lists of dicts.
            labels: Label names, or a mapping from each name to its description.
            columns: The support's column for each role, such as `{"text": "Body"}`. `predict`
                uses those of them that its input has.
            header: The column names of a support file that has no header.
            sheet: The sheet of a support workbook.
            roles: The role of a value of the role or speaker column, such as `{"end-user": "customer"}`.
            label_map: New names for labels of the support. `None` ignores a label.
            background: Labels that are no emotion, in addition to the usual ones such as `neutral`.
            no_background: Whether every label is an emotion.
            blanks: What a blank label means in a labelled conversation of the support.
            ignore_roles: Whether every message is labelled, without its speaker's role.
            causal: Whether each turn is labelled from itself and the earlier turns alone.
            encoder: `hf:REPOSITORY` or a directory.
            precision: The encoder's number format.
            device: `"cpu"`, or the index of a GPU.
            offline: Whether a file that is not cached is an error instead of a download.

        Raises:
            Error: With the message that the command line prints.
        """
        if device != "cpu":
            if type(device) is not int or device < 0:
                raise ValueError(f"`device` must be 'cpu' or a GPU's index such as 0, not {device!r}")
            _libtorch.load_cuda_library()
        if isinstance(labels, str):
            raise TypeError("`labels` must be a list or a dict, not str")
        descriptions = labels.items() if isinstance(labels, Mapping) else [(name, "") for name in list_strings(labels)]
        self._native = _native.Labeller(
            {
                "model": model,
                "support": [] if support is None else list_support_sources(support),
                "labels": [(name, description or "") for name, description in descriptions],
                "columns": format_assignments(columns),
                "header": header,
                "sheet": sheet,
                "roles": format_assignments(roles),
                "label_map": format_assignments(label_map),
                "background": list_strings(background),
                "no_background": no_background,
                "blanks": blanks,
                "ignore_roles": ignore_roles,
                "causal": causal,
                "encoder": None if encoder is None else os.fspath(encoder),
                "precision": precision,
                "gpu_index": None if device == "cpu" else device,
                "offline": offline,
                # libtorch's thread count is process-wide, so the host's own choice is kept.
                "configures_threads": "torch" not in sys.modules and "OMP_NUM_THREADS" not in os.environ,
            }
        )

    def __repr__(self) -> str:
        return f"<erc.Labeller of {', '.join(self.labels)}>"

    @property
    def labels(self) -> list[str]:
        """The labels, in the order of the `p_LABEL` columns."""
        return self._native.labels

    @property
    def cross_validation(self) -> str | None:
        """The report that `erc predict` prints, or `None` without two labelled conversations."""
        return self._native.cross_validation

    def save(self, directory: StrPath, *, force: bool = False) -> None:
        """Writes a model directory, as `erc predict --save` does. `force` replaces an existing one."""
        self._native.save(directory, force)

    @overload
    def predict(
        self, data: FrameT, *, columns: Columns | None = None, roles: Mapping[str, str] | None = None
    ) -> FrameT: ...

    @overload
    def predict(
        self,
        data: Iterable[str] | Iterable[Message],
        *,
        columns: Columns | None = None,
        roles: Mapping[str, str] | None = None,
    ) -> list[Prediction]: ...

    @overload
    def predict(
        self,
        data: Iterable[Sequence[Message]],
        *,
        columns: Columns | None = None,
        roles: Mapping[str, str] | None = None,
    ) -> list[list[Prediction]]: ...

    def predict(self, data: Any, *, columns: Columns | None = None, roles: Mapping[str, str] | None = None) -> Any:
        """Labels every message of `data`, and returns the results in the same order.

        Args:
            data: A pandas or polars frame with a message on each row; a list of independent strings;
                one conversation as a list of dicts, such as `{"speaker": "agent", "text": "Hello"}`;
                or a list of such conversations.
            columns: The column or key for each role, such as `{"text": "Body"}`.
            roles: Adds to the labeller's `roles` for this call.

        Returns:
            For a frame, a copy with the columns `predicted` and `p_LABEL`. For a list, a `Prediction`
            for each message, nested as `data` is.

        Raises:
            Error: With the message that the command line prints.
        """

        def label_messages(name: str, content: bytes, message_count: int) -> list[Prediction]:
            if message_count == 0:
                return []
            results = self._native.predict(name, content, format_assignments(columns), format_assignments(roles))
            if len(results) != message_count:
                raise _native.Error(f"{name} holds lists of messages; give one message per row or item")
            return [
                Prediction(predicted=None, probabilities=None)
                if index is None
                else Prediction(predicted=labels[index], probabilities=dict(zip(labels, values, strict=True)))
                for index, values in results
            ]

        labels = self.labels
        if is_frame(data):
            predictions = label_messages("the frame", encode_records(list_rows(data)), len(data))
            rows = [prediction["probabilities"] or {} for prediction in predictions]
            predicted = [prediction["predicted"] for prediction in predictions]
            return add_columns(data, predicted, {label: [row.get(label) for row in rows] for label in labels})
        items = list_items(data, "data")
        if all(isinstance(item, str) for item in items):
            return label_messages("the list", encode_records([{"text": text} for text in items]), len(items))
        if is_conversation(items):
            return label_messages("the list", encode_records([items]), len(items))
        if all(map(is_conversation, items)):
            pending = iter(label_messages("the list", encode_records(items), sum(map(len, items))))
            return [list(islice(pending, len(messages))) for messages in items]
        raise TypeError("the items of `data` must all be strings, all dicts, or all lists of dicts")
