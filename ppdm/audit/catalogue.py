"""Every job by name, with the function that runs it."""

from collections.abc import Callable
from typing import Any

from ppdm.boosting.prediction import predict_jointly
from ppdm.boosting.training import boost
from ppdm.neighbors.classify import knn
from ppdm.neighbors.nearest import nearest
from ppdm.net.jobs import Job, job_of
from ppdm.protocols import totals
from ppdm.protocols.align import align
from ppdm.protocols.dot import dot
from ppdm.records.counting import count
from ppdm.records.fetching import fetch
from ppdm.rough_sets.bayes import bayes
from ppdm.rough_sets.reducts import reduct
from ppdm.rough_sets.rules import rules

_IN_ORDER: tuple[Callable[..., Any], ...] = (
    *(dot, totals.sum, reduct, bayes, rules, knn, nearest),
    *(align, boost, predict_jointly, count, fetch),
)

FUNCTIONS = {job.name: function for function in _IN_ORDER if (job := job_of(function))}
DECLARED: list[Job] = [job for function in _IN_ORDER if (job := job_of(function))]
