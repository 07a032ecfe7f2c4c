"""Emotion recognition in conversation.

>>> import erc
>>> labeller = erc.Labeller(labels=["anger", "gratitude", "neutral"])
>>> labeller.predict(["Third time I ask. Where is my parcel?!"])[0]["predicted"]
'anger'
"""

# It must precede the import of `_native`, which links libtorch.
from . import _libtorch as _libtorch

# isort: split
from ._labeller import Labeller, Prediction
from ._native import Error, __version__

__all__ = ["Error", "Labeller", "Prediction", "__version__"]
