"""Where the pages and assets are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent

PAGES = _ROOT / "pages"
ASSETS = _ROOT / "assets"
