"""Recover true values, and their distribution, from measurements known only to within a window.

>>> import unjitter as uj
>>> uj.denoise([4.0, 5.0], noise=(0, 2), method="midpoint")
[3.0, 4.0]
"""

import lazy_loader

__version__ = "0.1.0"
# The names in the stub are imported on first use, because Numba alone takes three times as long to import as NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("sklearn")  # so that `import *` does not need scikit-learn
