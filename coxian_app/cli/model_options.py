"""The options that choose a model, shared by `coxian fit` and `coxian validate`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from coxian_core.data.spec import LINKS, METHODS, MOST_PHASES, TRANSPLANT_VARIANTS, ModelSpec
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_app.importing.mapping import Mapping


class _AlsoACovariate(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, column: Any, option: Any = None) -> None:
        for name in (self.dest, "covariate"):
            setattr(namespace, name, [*getattr(namespace, name), column])


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    group.add_argument(
        "--method",
        choices=METHODS,
        help="how to fit (rolling, or two-stage if --link or --no-slope is given)",
    )
    group.add_argument(
        "--link",
        choices=LINKS,
        help="how the marker sets a patient's rates in the paper's methods (deviations)",
    )
    group.add_argument(
        "--phases", type=_phases, metavar="N|auto", help="number of phases (auto: the best)"
    )
    group.add_argument(
        "--max-phases",
        type=int,
        default=ModelSpec.max_phases,
        metavar="N",
        help=f"the most that auto tries (%(default)s; up to {MOST_PHASES})",
    )
    group.add_argument(
        "--no-slope", action="store_true", help="give patients their own level, but not trend"
    )
    group.add_argument(
        "--trend-covariate",
        action=_AlsoACovariate,
        default=[],
        metavar="COL",
        help="a covariate that changes the markers' trend as well as their level; may be repeated",
    )
    group.add_argument(
        "--reference",
        action="append",
        default=[],
        metavar="COL=LEVEL",
        help="a category's reference level (its commonest); may be repeated",
    )
    group.add_argument(
        "--transplant-model",
        choices=TRANSPLANT_VARIANTS,
        help=f"the variant of the transplant method ({ModelSpec.transplant_variant})",
    )
    group.add_argument(
        "--seed", type=int, default=ModelSpec.seed, metavar="S", help="random seed (%(default)s)"
    )


def spec_from(args: argparse.Namespace, mapping: Mapping) -> ModelSpec:
    """With `mapping_from(args)`, this refuses bad choices before any data is read."""
    covariates = (*args.covariate, *args.risk_covariate)
    return ModelSpec(
        markers=mapping.markers,
        log_markers=mapping.log_markers,
        covariates=args.covariate,
        trend_covariates=args.trend_covariate,
        risk_covariates=args.risk_covariate,
        reference_levels=dict(_reference(given, covariates) for given in args.reference),
        method=args.method or ("transplant" if args.transplant_model else ""),
        link=args.link or "",
        transplant_variant=args.transplant_model or ModelSpec.transplant_variant,
        random_slope=not args.no_slope,
        phases=args.phases,
        max_phases=args.max_phases,
        seed=args.seed,
    )


def _phases(given: str) -> int | None:
    if given != "auto" and not given.isdecimal():
        raise argparse.ArgumentTypeError(f"give a number of phases or auto, not '{given}'")
    return None if given == "auto" else int(given)


def _reference(given: str, covariates: tuple[str, ...]) -> tuple[str, str]:
    """Either side may itself hold an equals sign, so the column is found by its name."""
    for name in sorted(covariates, key=len, reverse=True):
        if given.startswith(f"{name}="):
            return name, given.removeprefix(f"{name}=")
    raise InputError(
        f"--reference '{given}' names no covariate. Write it as COL=LEVEL, "
        "with a column given to --covariate or --risk-covariate."
    )
