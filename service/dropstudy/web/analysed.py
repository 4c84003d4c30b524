"""One study, with everything that is computed from its rows."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from dropstudy.analysis.leaders import Leaders, leaders
from dropstudy.analysis.sparsity import Correlation, correlations
from dropstudy.analysis.summary import summary_of
from dropstudy.store import Store, StudyRecord

if TYPE_CHECKING:
    from dropstudy.analysis.charts import Figure


class Analysed:
    """Each part is computed when it is first read, so a table never waits for Altair or Optuna to load."""

    def __init__(self, store: Store, record: StudyRecord) -> None:
        self._store, self.record = store, record
        self.summary = summary_of(store, record)

    def leaders(self, most: int) -> Leaders:
        return leaders(self.summary, most, detail=True)

    @cached_property
    def definition(self) -> dict[str, Any]:
        return self._store.studies.definition(self.record.id)

    @cached_property
    def correlations(self) -> list[Correlation]:
        return correlations(self.summary)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        from dropstudy.analysis.charts import figures

        if self.definition.get("search") is None:
            return figures(self.summary)
        from dropstudy.search.report import report

        return figures(self.summary, report(self._store, self.record.id).model_dump())
