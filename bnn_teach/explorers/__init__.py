"""The slider panels: one small frame, and one file of explorers for each lecture.

Each lower-case name in __init__.pyi returns an `Explorer`. Make the call a cell's last line.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
