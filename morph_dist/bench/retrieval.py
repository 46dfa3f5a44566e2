"""`morph bench retrieval`: what a large identity memory costs to build and to search."""

import sys
import time
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from matplotlib.figure import Figure

from morph_dist.bench.identity.samples import sample_keys
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.perception.index import Index, one_thread

VIEWS = 20
"""The anchors of one object, which arrive in one `add`."""
QUERIES = 2000
BATCH = 100
NEAREST = 10
MOST_QUERY_MS = 1.0
LEAST_RECALL = 0.95


@threads(1)
def retrieval(out: Path, seed: int, anchors: int) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    objects = anchors // VIEWS
    print(f"Rendering {objects * (VIEWS + 1):,} views of {objects:,} objects.", file=sys.stderr)
    began = time.process_time()
    keys = sample_keys(seed, objects, VIEWS + 1)
    rendering_s = time.process_time() - began
    table = [_row(keys[: objects // share]) for share in (10, 1)]
    result = {
        "ok": all(map(meets_gates, table)),
        "key_size": keys.shape[-1],
        "rendering_s": rendering_s,
        "table": table,
    }
    files.write_json(out / "retrieval.json", result)
    _plot(table, out / "retrieval.png")
    return result


def meets_gates(row: dict[str, Any]) -> bool:
    least_recall = min(row["recall_at_1"], row[f"recall_at_{NEAREST}"])
    return row["query_ms"] < MOST_QUERY_MS and least_recall >= LEAST_RECALL


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    """The share of `truth` that is in the same row of `found`. Both are `[query, place]`."""
    return float((truth[:, :, None] == found[:, None]).any(-1).mean())


def _row(keys: np.ndarray) -> dict[str, Any]:
    """Keys are `[object, view, key]`. The last view is never stored, and serves as a query."""
    stored = keys[:, :VIEWS]
    asked = np.linspace(0, len(keys) - 1, min(QUERIES, len(keys))).astype(int)
    queries = keys[asked, VIEWS]
    index = Index(keys.shape[-1])
    adds_s = []
    for views in stored:
        began = time.process_time()
        index.add(views)
        adds_s.append(time.process_time() - began)
    found, query_ms = _search(index, queries)
    exact = faiss.IndexFlatL2(keys.shape[-1])
    exact.add(stored.reshape(-1, keys.shape[-1]))
    with one_thread():
        truth, exact_ms = _search(exact, queries)
    return {
        "anchors": len(index),
        "build_s": sum(adds_s),
        "longest_add_ms": 1000 * max(adds_s),
        "query_ms": query_ms,
        "exact_query_ms": exact_ms,
        "recall_at_1": recall(found[:, :1], truth[:, :1]),
        f"recall_at_{NEAREST}": recall(found, truth),
    }


def _search(index: Index | faiss.IndexFlatL2, queries: np.ndarray) -> tuple[np.ndarray, float]:
    """The nearest anchors' numbers, and the CPU milliseconds that one query took."""
    batches = np.split(queries, range(BATCH, len(queries), BATCH))
    began = time.process_time()
    numbers = [index.search(batch, NEAREST)[1] for batch in batches]
    return np.concatenate(numbers), 1000 * (time.process_time() - began) / len(queries)


def _plot(table: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = (
        (["query_ms", "exact_query_ms"], MOST_QUERY_MS),
        (["recall_at_1", f"recall_at_{NEAREST}"], LEAST_RECALL),
    )
    anchors = [row["anchors"] for row in table]
    for axes, (columns, gate) in zip(figure.subplots(1, 2), panels, strict=True):
        for column in columns:
            axes.semilogx(anchors, [row[column] for row in table], marker="o", label=column)
        axes.axhline(gate, color="grey", linestyle="--", label="gate")
        axes.set_xlabel("anchors")
        axes.legend()
    figure.savefig(path)
