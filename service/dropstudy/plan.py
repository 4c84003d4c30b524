"""What a study would train, and how long that would take."""

from pydantic import BaseModel, ConfigDict

from dropstudy.cost.forecast import forecast, groups_of
from dropstudy.cost.model import CostModel
from dropstudy.settings import Settings, cores
from dropstudy.store import Store
from dropstudy.store.cells import identify
from dropstudy.study import Study

START_SECONDS = 8.0
"""For Ray and its workers, if none is running."""
STUDY_SECONDS = 0.15
"""To store a study, and to get its data to the workers."""


class Plan(BaseModel):
    """A study's size and its estimated time."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    cells: int
    """For a search, the most points that it will try."""
    seeds: int
    trials: int
    stored: int
    """Trials that need no training. For a search, only those of its first generation are known."""
    to_train: int
    axes: list[str]
    search: bool
    workers: int
    train_seconds: float
    """The sum of the new rows' `train_seconds`, on one thread each."""
    seconds: float
    """From submission to the end, if the study has the workers to itself."""
    workloads_seen: int
    """How many distinct stored workloads the estimate was fitted to. With none, it is only a rough guess."""


def plan(store: Store | None, study: Study, settings: Settings, workers: int = 0) -> Plan:
    """`workers` is how many a running Ray holds. Without one, this machine's cores are counted. Raises `SpecError`."""
    if study.searches:
        from dropstudy.search.steering import first_generation, outlook

        points, cells = first_generation(study)
        more, later = outlook(study, points)
        total = len({cell.trial_ids[0] for cell in cells}) + more
    else:
        cells, total, later = identify(study.cells, study.seeds), len(study.cells), 0.0
    stored = set[str]()
    if store:
        store.trials.refresh()
        stored = store.trials.present(trial for cell in cells for trial in cell.trial_ids)
    model = CostModel.learn(store) if store else CostModel()
    threads = 1 if settings.ray_address else workers or cores()
    start = STUDY_SECONDS if workers else START_SECONDS
    workers = workers or (1 if model.on_gpu else cores())
    workers = min(workers, settings.workers or workers)
    missing = ((cell.spec, sum(trial not in stored for trial in cell.trial_ids)) for cell in cells)
    first = forecast(model, groups_of(missing), workers, threads)
    each = forecast(model, groups_of((cell.spec, len(cell.seeds)) for cell in cells) if later else [], workers, threads)
    trials = total * len(study.seeds)
    return Plan(
        name=study.name,
        cells=total,
        seeds=len(study.seeds),
        trials=trials,
        stored=len(stored),
        to_train=trials - len(stored),
        axes=study.axes,
        search=bool(study.searches),
        workers=workers,
        train_seconds=round(first.train_seconds + later * each.train_seconds, 3),
        seconds=round(start + first.seconds + later * each.seconds, 3) if trials > len(stored) else 0.0,
        workloads_seen=len(model.seen),
    )
