"""Files as hospitals save them -> a checked cohort. See docs/importing.md.

Names are imported on first use, so that the command line can list its options without numpy.
"""

from typing import TYPE_CHECKING

from coxian_core.lazy import exports

if TYPE_CHECKING:
    from coxian_app.importing.assemble import Imported, check, load
    from coxian_app.importing.mapping import Mapping
    from coxian_app.importing.profile import describe
    from coxian_app.importing.suggestions import suggest
    from coxian_app.importing.table import Source

__all__ = ["Imported", "Mapping", "Source", "check", "describe", "load", "suggest"]

_HOMES = {
    "Imported": "assemble",
    "check": "assemble",
    "load": "assemble",
    "Mapping": "mapping",
    "describe": "profile",
    "suggest": "suggestions",
    "Source": "table",
}
__getattr__, __dir__ = exports(__name__, _HOMES)
