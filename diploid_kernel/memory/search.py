"""The two searches of records, from the index to hits."""

from ..wording import count
from .corrections import hits
from .fusion import fuse
from .index import Index, tagged
from .ranking import Likeness, rank
from .record import Hit, Hits, Record
from .relevance import bearing_on
from .terms import terms


def recall(
    index: Index, query: str, limit: int, tags: tuple[str, ...], likeness: Likeness | None, remote: list[Record]
) -> Hits:
    """`remote` is Hindsight's ranking. Where the store has the record, its text is the one that counts."""
    if not terms(query):  # signs such as %% or ->, or only tags
        holding = f"instr(json_extract(CAST(line AS TEXT), '$.text'), ?) {tagged('records.place', tags)}"
        places = index.places(f"{holding} ORDER BY serial DESC LIMIT ?", query, *tags, limit)
        return Hits(hits(index, [(1.0, entry) for entry in index.entries(places)], query, limit), _damage(index))
    ranked = rank(index, query, limit, tags, likeness)
    if not remote:
        return Hits(hits(index, ranked, query, limit), _damage(index))

    remote = [record for record in remote if set(tags) <= set(record.tags)]
    ids = [record.id for record in remote]
    kept = index.places_of(ids)
    scores = fuse((entry.place for _, entry in ranked[: max(limit, 20)]), (kept.get(id, id) for id in ids))
    entries = index.entries(key for key in scores if isinstance(key, int))
    found = hits(index, [(scores[entry.place], entry) for entry in entries], query, limit)
    found += [Hit(**vars(record), score=scores[record.id]) for record in remote if record.id not in kept]
    return Hits(sorted(found, key=lambda hit: -hit.score)[:limit], _damage(index))


def relevant(index: Index, message: str, limit: int) -> Hits:
    ranked = bearing_on(index, message, limit)
    found = hits(index, ranked, message, 3 * len(ranked)) if ranked else []
    seen = {hit.text for hit in found if hit.promoted}
    fresh = []
    for hit in found:
        if not hit.corrected_by and hit.text not in seen:
            seen.add(hit.text)
            fresh.append(hit)
    return Hits(fresh[:limit], _damage(index))


def _damage(index: Index) -> str:
    if not (lines := (index.damaged_lines or "").split()):
        return ""
    numbers, path = ", ".join(lines[:5]) + "…" * (len(lines) > 5), index.store.path
    return f"Skipped {count(len(lines), 'line')} that cannot be read ({numbers}) in {path}. Mend or delete each."
