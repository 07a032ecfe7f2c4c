import os
from typing import final

__all__ = ["Error", "Labeller", "__version__"]
__version__: str

class Error(Exception): ...

@final
class Labeller:
    def __new__(cls, settings: dict[str, object]) -> Labeller: ...  # noqa: PYI034
    @property
    def labels(self) -> list[str]: ...
    @property
    def cross_validation(self) -> str | None: ...
    def predict(
        self, name: str, content: bytes, columns: list[str], roles: list[str] | None
    ) -> list[tuple[int | None, list[float]]]: ...
    def save(self, directory: str | os.PathLike[str], force: bool) -> None: ...
