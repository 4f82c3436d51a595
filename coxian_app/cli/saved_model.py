"""Reading what an earlier command wrote."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import coxian_core
from coxian_app.importing.mapping import Mapping
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_core.model import FittedModel


class SavedModel(NamedTuple):
    model: FittedModel
    mapping: Mapping  # of just the columns that the model uses
    document: dict[str, Any]


def read_model(path: str) -> SavedModel:
    document = read_json(path, "a model file. Use one from `coxian fit` or the dashboard")
    model = coxian_core.model_from_dict(document)
    if "mapping" not in document:
        raise InputError(
            f"'{path}' does not say how to read its cohort's columns. "
            "Use a model from `coxian fit` or the dashboard."
        )
    mapping = Mapping.from_dict(document["mapping"]).only(model.spec.columns)
    return SavedModel(model, mapping, document)


def read_json(path: str, expected: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"'{path}' is not {expected}.") from error
