"""Who sent what to whom in one run, reduced to a few arrows for a picture."""

from collections.abc import Mapping
from typing import Any

from ppdm.net.jobs import Party
from ppdm.net.memory import View
from ppdm.net.messages import JOB_LANE

_PUBLIC = {"job": "job and settings", "tally": "receipt", "request": "sizes"}


def flow_of(views: Mapping[Party, View]) -> dict[str, Any]:
    """The parties, and an arrow per label and pair of them, in the order of first use.

    An arrow's `nature` is "public", "masked", "opened", or "input" for what a trusted party sees.
    """
    parties = list(views)
    opened = {label for view in views.values() for label, _ in view.opened}
    arrows: dict[tuple[str, int, int], dict[str, Any]] = {}
    for receiver, view in views.items():
        for sender, frames in view.frames.items():
            ends = parties.index(sender), parties.index(receiver)
            for frame in frames:
                if label := frame.label:
                    nature = "opened" if label in opened else "masked"
                    nature = (
                        "public" if label in _PUBLIC else "input" if label == "input" else nature
                    )
                    arrow = arrows.setdefault(
                        (label, min(ends), max(ends)),
                        {"label": _PUBLIC.get(label, label), "nature": nature, "bytes": 0}
                        | {"between": sorted(ends), "heads": [], "round": frame.clock},
                    )
                    arrow["bytes"] += len(frame.payload)
                    arrow["heads"] = sorted({*arrow["heads"], ends[1]})
                    last = frame.lane == JOB_LANE and label != "job"
                    arrow["round"] = 2**32 if last else min(arrow["round"], frame.clock)
    ordered = sorted(arrows.values(), key=lambda arrow: (arrow.pop("round"), arrow["between"]))
    return {"parties": parties, "arrows": ordered}
