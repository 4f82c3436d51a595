"""What a process remembers of a cohort's data, and how it learns that the data has changed."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import ClassVar, Generic, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import select
from sqlalchemy.orm import Session

from coxian_app.store import cohorts
from coxian_app.store.tables import CohortRow
from coxian_core.data.cohort import Cohort

Value = TypeVar("Value")


class CohortCache(Generic[Value]):
    """The last few values worked out from cohorts, each valid for one revision of its cohort."""

    _all: ClassVar[list["CohortCache"]] = []

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[tuple[str, int, Hashable], Value] = OrderedDict()
        self._guard = Lock()
        # A lock for each value under way, so that fifty people opening a cohort load it once.
        self._under_way: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._all.append(self)

    def get(self, cohort: CohortRow, key: Hashable, compute: Callable[[], Value]) -> Value:
        entry = (cohort.id, cohort.revision, key)
        with self._guard:
            if entry in self._values:
                self._values.move_to_end(entry)
                return self._values[entry]
            turn = self._under_way.setdefault(entry, Lock())
        with turn:
            with self._guard:
                if entry in self._values:
                    return self._values[entry]
            value = compute()
            with self._guard:
                self._values[entry] = value
                if len(self._values) > self._size:
                    self._values.popitem(last=False)
            return value

    @classmethod
    def drop_stale(cls, db: Session) -> None:
        """Free what no request can reach any more, such as an erased patient."""
        current = {tuple(row) for row in db.execute(select(CohortRow.id, CohortRow.revision))}
        for cache in cls._all:
            with cache._guard:
                for entry in [entry for entry in cache._values if entry[:2] not in current]:
                    del cache._values[entry]


_extracts: CohortCache[Cohort] = CohortCache(size=6)


def extract_data(db: Session, cohort: CohortRow, extract_id: str) -> Cohort:
    """An extract's patients and results. Other requests share the arrays: do not change them."""
    return _extracts.get(cohort, extract_id, lambda: cohorts.read_data(db, extract_id))
