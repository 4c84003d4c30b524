"""A study's searches as users see them: history, best point, Pareto front and importances."""

import math
import warnings

import numpy as np
import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import create_trial

from dropstudy.errors import NotFoundError
from dropstudy.search.history import History, Verdict, mean_of, visible_rows
from dropstudy.search.shapes import OneSearch, PointReport, SearchReport
from dropstudy.store import Store
from dropstudy.study import expand

FEWEST_FOR_IMPORTANCES = 12
GOOD_SHARE = 0.25


def report(store: Store, study: str) -> SearchReport:
    """Raises `NotFoundError`, also for a study without a search."""
    definition = store.studies.definition(store.studies.stored(study).id)
    if definition.get("search") is None:
        raise NotFoundError("search", "this study has no search", study)
    histories = [History(search) for search in expand(definition, store.studies.uploads(study)).searches]
    points = store.searches.load(study, len(store.studies.batches(study)))
    rows = visible_rows(store.rows(study))
    for number, history in enumerate(histories):
        history.tell([point for point in points if point.search == number], rows)
    options = histories[0].search.options
    return SearchReport(
        sampler=options.sampler,
        pruner=options.pruning.name,
        objectives=list(options.objectives),
        fields=list(histories[0].distributions),
        searches=[describe(history) for history in histories],
    )


def describe(history: History) -> OneSearch:
    search, verdicts = history.search, history.verdicts
    sparsities = search.options.objectives[1:] or ("sparsity",)
    points, best = [], math.inf
    for number, verdict in enumerate(verdicts):
        finished = verdict.status == "finished"
        best = min([best, *verdict.objectives[:1]])
        values = zip(search.dimensions, verdict.point.coordinates, strict=True)
        points.append(
            PointReport(
                number=number,
                generation=verdict.point.generation,
                values={dimension.name: dimension.value(at) for dimension, at in values},
                trial_ids=list(verdict.point.trial_ids),
                status=verdict.status,
                error=verdict.error,
                best_error=best if best < math.inf else None,
                sparsity=mean_of(verdict.rows, sparsities[0]) if finished else None,
                epochs=max(verdict.reviews, default=None) if verdict.status == "pruned" else None,
                train_seconds=verdict.seconds,
            )
        )
    ranked = sorted((n for n, v in enumerate(verdicts) if v.status == "finished"), key=lambda n: _rank(verdicts[n]))
    costs = np.array([[verdicts[n].error, *(-mean_of(verdicts[n].rows, name) for name in sparsities)] for n in ranked])
    front = [
        n for n, own in zip(ranked, costs, strict=True) if not ((costs <= own).all(1) & (costs < own).any(1)).any()
    ]
    best_point = ranked[0] if ranked else None
    return OneSearch(cell=search.cell, best=best_point, front=front, importances=_importances(history), points=points)


def _rank(verdict: Verdict) -> tuple[float, ...]:
    """Finished points, then those pruned late, then those pruned early, then the diverged."""
    if verdict.status == "finished":  # Means of equal counts of mistakes may differ in their last bit.
        return -math.inf, round(verdict.objectives[0], 12), mean_of(verdict.rows, "validation_loss")
    return -max(verdict.reviews, default=0), verdict.error or 0.0


def _importances(history: History) -> dict[str, float]:
    """PED-ANOVA on ranks. Leaving the pruned and diverged points out would hide the very fields that ruined them."""
    ranked = sorted((v for v in history.verdicts if v.status not in ("pending", "failed")), key=_rank)
    if len(ranked) < FEWEST_FOR_IMPORTANCES:
        return {}
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.add_trials(
        create_trial(params=history.params(verdict.point), distributions=history.distributions, value=rank)
        for rank, verdict in enumerate(ranked)
    )
    with warnings.catch_warnings(category=optuna.exceptions.ExperimentalWarning, action="ignore"):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=GOOD_SHARE)
    return get_param_importances(study, evaluator=evaluator, params=list(history.distributions))
