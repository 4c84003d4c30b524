"""A summary as JSON, which is what HTTP and Python users get."""

import pyarrow as pa
from pydantic_core import to_json

from dropstudy.analysis.sparsity import correlations
from dropstudy.analysis.summary import Summary


def answer(summary: Summary, total: int, page: pa.Table) -> bytes:
    """`page` holds some of the rows of the summary's table."""
    verdict = {"best": summary.best, "verdict": summary.verdict, "message": summary.message}
    details = {"findings": summary.findings, "correlations": correlations(summary), "rows": page.to_pylist()}
    return to_json({"total": total, **verdict, **details})
