"""Sites' readings in the clear, and the answers that the protected records must give."""

import math
from collections import Counter, defaultdict

EDGES = {
    "hypertension": {"sbp": [120, 140, 160, 180, 200], "dbp": [80, 100, 120]},
    "weather": {"temperature": [32, 50, 68, 86], "humidity": [40, 70], "wind": [12, 24, 38]},
}


def band(value, edges):
    """The label of a band that includes its upper edge."""
    if value is None:
        return "unknown"
    if value <= edges[0]:
        return f"<= {edges[0]}"
    if value > edges[-1]:
        return f"> {edges[-1]}"
    return f"({max(e for e in edges if e < value)}, {min(e for e in edges if e >= value)}]"


class Site:
    """Every reading of every person, never consolidated. Rows are dictionaries."""

    def __init__(self, profile):
        self.edges = EDGES[profile]
        self.rows = defaultdict(list)
        self.ever = defaultdict(list)

    def add(self, rows):
        for row in rows:
            if row not in self.ever[row["id"]]:
                self.ever[row["id"]].append(row)
                self.rows[row["id"]].append(row)

    def correct(self, row):
        others = [old for old in self.rows[row["id"]] if old["time"] != row["time"]]
        self.rows[row["id"]] = [*others, row]
        self.ever[row["id"]].append(row)

    def replace(self, row):
        self.rows[row["id"]] = []
        self.correct(row)

    def delete(self, person):
        del self.rows[person], self.ever[person]

    def highest(self, person):
        rows = self.rows[person]
        return {
            name: max((row[name] for row in rows if row[name] is not None), default=None)
            for name in self.edges
        }

    def cluster(self, person):
        return tuple(band(value, self.edges[name]) for name, value in self.highest(person).items())


def answer(sites, wanted=lambda highest: True, min_count=3):
    """(site's number, person, cluster) for everyone whom a query returns."""
    found = [
        (number, person, site.cluster(person))
        for number, site in enumerate(sites)
        for person in site.rows
        if wanted(site.highest(person))
    ]
    sizes = Counter(cluster for _, _, cluster in found)
    return [each for each in found if sizes[each[2]] >= min_count]


def counts(sites, wanted=lambda highest: True, min_count=3):
    return dict(Counter(cluster for _, _, cluster in answer(sites, wanted, min_count)))


def normalisation_rmse(site, name):
    """Each MAX is replaced by the largest among those who share its bands so far."""
    depth, clusters = list(site.edges).index(name) + 1, defaultdict(list)
    for person in site.rows:
        if (value := site.highest(person)[name]) is not None:
            clusters[site.cluster(person)[:depth]].append(value)
    gaps = [top - value for each in clusters.values() for top in [max(each)] for value in each]
    return math.sqrt(sum(gap**2 for gap in gaps) / len(gaps))
