"""Classifying when each site holds some of the rows."""

from collections.abc import Iterator

import numpy as np

from ppdm.neighbors.distances import FEW_LEVELS, Sides, shared_distances
from ppdm.neighbors.joins import Ints
from ppdm.neighbors.points import Points, local_best, spans
from ppdm.neighbors.routes import Courier, Route, check_summary_size
from ppdm.neighbors.search import Answer, Search
from ppdm.neighbors.voting import batches, least_keys, vote
from ppdm.net.jobs import Party
from ppdm.protocols.group import Group, Ring, ring

_FEWEST_BLOCK_ROWS = 1024


def classify_privately(search: Search, rows: Points, queries: Points | None) -> Answer:
    """Open one label per query to the asker.

    Learns:  The asker learns the labels. Nobody learns a distance, or where a neighbour lives.
    Assumes: Parties follow the protocol, though any of them may pool what they saw.
    Costs:   Each site works with the asker alone, all at the same time: a matrix product and about
             1.3 comparisons per row and query. Only k keys per site are compared among all.
    """
    session, asker, counts = search.session, search.asker, search.run.rows
    sites = [owner for owner in session.owners if counts[owner] and owner != asker]
    if session.me not in (asker, *sites):
        return Answer()
    group = Group(session, (asker, *sites))
    classes = len(search.classes.labels)
    width = max(min(max(counts.values()), _FEWEST_BLOCK_ROWS), _slots(search))
    winners = []
    for batch in batches(search.queries, width, search.k, classes):
        size, asked = batch.stop - batch.start, None if queries is None else queries[batch]
        best = _best_of_all(search, group, sites, rows, asked, size)
        winners.append(vote(group, best, classes))
        session.progress("Classifying", batch.stop, search.queries)
    return search.open_labels(np.concatenate(winners), group.members)


def _best_of_all(
    search: Search, group: Group, sites: list[Party], rows: Points, asked: Points | None, size: int
) -> Ring:
    """Shares in the group of the k least keys for each of `size` queries."""
    session, k, counts = search.session, search.k, search.run.rows

    # The asker searches its own rows in the clear, and its best compete with the first site's.
    own = np.zeros((size, min(k, counts[search.asker])), np.uint64)
    if asked is not None and len(rows):
        own = ring(_search_locally(search, rows, asked))

    def with_site(site: Party) -> Ring:
        rivals = own if site == sites[0] else own[:, :0]
        if session.me not in (search.asker, site):
            return np.zeros((size, min(k, rivals.shape[1] + counts[site])), np.uint64)
        pair = Group(session, (search.asker, site))
        blocks = _key_blocks(search, pair, site, rows, asked, size)
        return least_keys(pair, blocks, k, search.bits, rivals)

    first, *rest = session.each(sites, with_site) or [own]
    return least_keys(group, [np.hstack(rest)] if rest else [], k, search.bits, first)


def _key_blocks(
    search: Search, pair: Group, site: Party, rows: Points, asked: Points | None, size: int
) -> Iterator[Ring]:
    """Shares of the keys of a site's rows, a block of rows at a time."""
    space, low, count = search.space, search.classes.bits, search.run.rows[site]
    number_bits = max(space.bounds.values(), default=0).bit_length() + 1
    levels = [1 << space.level_bits[site][name] for name in space.categorical]
    for block in spans(count, max(size, _slots(search))):
        search.session.progress("Searching rows", block.start, count)
        sides = Sides(search.asker, size, site, block.stop - block.start, number_bits, levels)
        mine = rows[block] if asked is None else asked
        keys = shared_distances(pair, sides, mine, search.bits - low) << np.uint64(low)
        yield keys + ring(search.classes.mine[block]) if asked is None else keys


def _slots(search: Search) -> int:
    """A bound on the cells that one row or query takes in a matrix product."""
    space = search.space
    bits = (max(said.get(n, 0) for said in space.level_bits.values()) for n in space.categorical)
    return len(space.scales) + sum(min(1 << each, FEW_LEVELS) for each in bits)


def classify_by_summaries(
    search: Search, rows: Points, queries: Points | None, route: Route
) -> Answer:
    """Khedr's protocol for rows: every site sends its k best (distance, class) for each query.

    Learns:  Every site learns the queries, and the asker each site's summaries. On a tour, a site
             also learns the summaries of those before it.
    Costs:   One exchange per site, or one tour.
    """
    session, counts = search.session, search.run.rows
    sites = [owner for owner in session.owners if counts[owner]]
    check_summary_size(search.queries * max(search.k, _slots(search)) * len(sites))

    def summarise(request: Ints) -> Ints:
        return _search_locally(search, rows, rows.like(request))

    courier = Courier(session, search.asker, sites, route)
    request = None if queries is None else queries.as_matrix()
    replies = courier.gather("queries", request, "summaries", summarise)
    search.run.note("exchanges", courier.exchanges)
    if queries is None:
        return Answer()
    keys = {s: search.check_keys(s, replies[s], min(search.k, counts[s])) for s in sites}
    summaries = {site: search.summary(keys[site]) for site in sites}
    return search.vote_openly(np.hstack(list(keys.values())), summaries)


def _search_locally(search: Search, rows: Points, queries: Points) -> Ints:
    classes, together = search.classes, np.zeros(len(rows), np.int64)
    return local_best(
        queries, rows, classes.mine, classes.bits, together, search.k, search.space.step
    )
