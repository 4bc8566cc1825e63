"""What the label owner works out, locally, from the predictions for its test rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Curve:
    """The ROC curve of one class against the rest."""

    name: str
    points: list[tuple[float, float]]
    """False and true positive rates."""
    area: float


@dataclass(frozen=True)
class Evaluation:
    alone: float
    """The accuracy of the same method, on the same people, with the label owner's columns only."""
    classes: list[str]
    """The model's classes, then any that only the test table has."""
    confusion: list[list[int]]
    """Rows are true classes, and columns predicted ones."""
    curves: list[Curve]
    """Empty unless the scores were opened."""


def confusion(truth: NDArray[np.int64], predicted: NDArray[np.int64], size: int) -> list[list[int]]:
    counts = np.bincount(truth * size + predicted, minlength=size * size)
    matrix: list[list[int]] = counts.reshape(size, size).tolist()
    return matrix


def curves(
    classes: list[str], truth: NDArray[np.int64], scores: NDArray[np.float64]
) -> list[Curve]:
    """A curve for each scored class that the test rows hold both in and out of."""
    from sklearn.metrics import auc, roc_curve

    found = []
    for code, score in enumerate(scores.T, start=len(classes) - scores.shape[1]):
        if 0 < (truth == code).sum() < len(truth):
            false, true, _ = roc_curve(truth == code, score)
            points = list(zip(false.tolist(), true.tolist(), strict=True))
            found.append(Curve(classes[code], points, float(auc(false, true))))
    return found
