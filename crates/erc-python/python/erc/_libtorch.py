"""Loads libtorch on import, so that the dynamic linker finds it for `_native`."""

import ctypes
import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path

VERSION = "2.11.0"
VARIABLE = "ERC_LIBTORCH"
REMEDY = f"run `pip install torch=={VERSION}`, or set {VARIABLE} to a directory whose `lib` holds libtorch {VERSION}"


def find_directory() -> Path:
    """Returns the directory of libtorch's libraries. It does not import torch, which takes seconds."""
    # A process can hold only one libtorch, so that of an imported torch wins.
    if os.environ.get(VARIABLE) and "torch" not in sys.modules:
        return Path(os.environ[VARIABLE]).absolute() / "lib"
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise ImportError(f"erc needs libtorch, and torch is not installed: {REMEDY}")
    version = importlib.metadata.version("torch")
    if version.partition("+")[0] != VERSION:
        raise ImportError(f"torch is version {version}, but erc needs exactly {VERSION}: {REMEDY}")
    return Path(spec.origin).parent / "lib"


def load_cpu_library(directory: Path) -> None:
    try:
        ctypes.CDLL(str(directory / "libtorch_cpu.so"))
    except OSError as error:
        raise ImportError(f"cannot load libtorch ({error}): {REMEDY}") from None


def load_cuda_library() -> None:
    """Loads the library that `_native` opens by name. Without it, `_native` reports the error."""
    try:
        ctypes.CDLL(str(DIRECTORY / "libtorch_cuda.so"))
    except OSError:
        return


DIRECTORY = find_directory()
load_cpu_library(DIRECTORY)
