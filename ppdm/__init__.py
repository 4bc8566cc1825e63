"""Get the answer of pooled tables without pooling them.

Names load on first use, so that the command line starts quickly.
"""

from typing import TYPE_CHECKING

import lazy_loader

from ppdm.version import VERSION as __version__  # noqa: F401

if not TYPE_CHECKING:
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
