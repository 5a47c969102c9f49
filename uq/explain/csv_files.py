"""The four CSV files of `hemosim explain`: metrics, importances, comparisons and rows."""

from pathlib import Path

import numpy as np

from hemosim.io.tables import write_table
from uq.explain.evaluation import METHODS
from uq.explain.findings import Comparison, Findings
from uq.explain.scores import METRICS, Estimate

METRICS_FILE = "metrics.csv"
IMPORTANCE_FILE = "importance.csv"
COMPARISONS_FILE = "comparisons.csv"
ROWS_FILE = "rows.csv"
FILES = (METRICS_FILE, IMPORTANCE_FILE, COMPARISONS_FILE, ROWS_FILE)

ModelMetrics = dict[str, dict[str, Estimate]]  # by model, then by metric


def write(folder: Path, findings: Findings, metrics: ModelMetrics) -> None:
    _write_metrics(folder / METRICS_FILE, metrics)
    _write_importance(folder / IMPORTANCE_FILE, findings)
    write_table(folder / COMPARISONS_FILE, Comparison._fields, findings.comparisons())
    _write_rows(folder / ROWS_FILE, findings)


def _write_metrics(path: Path, metrics: ModelMetrics) -> None:
    """All the means come first, and then the ends of their intervals."""
    header = ["model", *METRICS]
    for metric in METRICS:
        header += [f"{metric}_low", f"{metric}_high"]
    rows = []
    for model, estimates in metrics.items():
        row = [model, *(estimate.mean for estimate in estimates.values())]
        for estimate in estimates.values():
            row += [estimate.low, estimate.high]
        rows.append(row)
    write_table(path, header, rows)


def _write_importance(path: Path, findings: Findings) -> None:
    columns = {
        f"{method}.{model}": findings.importance(method, model).tolist()
        for method in METHODS
        for model in findings.evaluation.models
    }
    if findings.elimination:
        columns["out_of_bag.forest"] = findings.elimination["importance"]
    rows = []
    for feature in findings.ranking():
        values = [column[feature] for column in columns.values()]
        rows.append([findings.cohort.features[feature], *values])
    write_table(path, ["feature", *columns], rows)


def _write_rows(path: Path, findings: Findings) -> None:
    cohort = findings.cohort
    columns = {}
    for model in findings.evaluation.models:
        by_row = findings.by_row(model)
        columns[f"score.{model}"] = by_row.mean_score
        columns[f"misclassified.{model}"] = by_row.share_misclassified
    table = np.column_stack(list(columns.values())).tolist()
    rows = []
    for label, outcome, values in zip(cohort.labels, cohort.outcome, table, strict=True):
        # A row that was never held out has empty cells.
        cells = [None if np.isnan(value) else value for value in values]
        rows.append([label, int(outcome), *cells])
    write_table(path, ["row", "outcome", *columns], rows)
