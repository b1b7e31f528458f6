"""The two searches of records, from the index to hits."""

from ..wording import count
from .corrections import hits
from .fusion import fuse
from .index import Index, tagged
from .ranking import Likeness, rank
from .record import Hit, Record
from .relevance import bearing_on
from .terms import terms


def recall(
    index: Index, query: str, limit: int, tags: tuple[str, ...], likeness: Likeness | None, remote: list[Record]
) -> list[Hit]:
    """`remote` is Hindsight's ranking. Where the store has the record, its text is the one that counts."""
    if not terms(query):  # signs such as %% or ->, or only tags
        holding = (
            f"instr(json_extract(CAST(line AS TEXT), '$.text'), ?) {tagged('records.place', tags)} ORDER BY serial DESC"
        )
        records = index.records(f"{holding} LIMIT ?", query, *tags, limit)
        return [Hit(**vars(record), score=1) for record in records]
    ranked = rank(index, query, limit, tags, likeness)
    if not remote:
        return hits(index, ranked, query, limit)

    remote = [record for record in remote if set(tags) <= set(record.tags)]
    ids = [record.id for record in remote]
    places = dict(index.rows("SELECT id, place FROM records WHERE id IN (SELECT value FROM json_each(?))", ids))
    scores = fuse((entry.place for _, entry in ranked[: max(limit, 20)]), (places.get(id, id) for id in ids))
    entries = index.entries(key for key in scores if isinstance(key, int))
    found = hits(index, [(scores[entry.place], entry) for entry in entries], query, limit)
    found += [Hit(**vars(record), score=scores[record.id]) for record in remote if record.id not in places]
    return sorted(found, key=lambda hit: -hit.score)[:limit]


def relevant(index: Index, message: str, limit: int) -> list[Hit]:
    if not (ranked := bearing_on(index, message, limit)):
        return []
    found = hits(index, ranked, message, 3 * len(ranked))
    seen = {hit.text for hit in found if hit.promoted}
    fresh = []
    for hit in found:
        if not hit.corrected_by and hit.text not in seen:
            seen.add(hit.text)
            fresh.append(hit)
    return fresh[:limit]


def damage(index: Index, path: object) -> str:
    if not (lines := (index.damaged_lines or "").split()):
        return ""
    numbers = ", ".join(lines[:5]) + "…" * (len(lines) > 5)
    return f"Skipped {count(len(lines), 'line')} that cannot be read ({numbers}) in {path}. Mend or delete each."
