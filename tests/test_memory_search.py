"""What recall finds and in which order, and what is relevant enough to be added to a turn."""

import shutil
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from diploid_kernel.errors import UsageError
from diploid_kernel.memory import index, vectors
from diploid_kernel.memory.memory import Memory, MemoryOptions
from diploid_kernel.memory.terms import spaced_terms, terms

NOTES = {
    "目标列是客户流失率": ["流失", "哪一列是目标", "率"],
    "データは東京のサーバーにあります": ["サーバー", "東京はどこ"],
    "데이터는 서울에 있습니다": ["서울", "데이터가"],
    "ข้อมูลอยู่ที่กรุงเทพ": ["กรุงเทพ"],
    "डेटा दिल्ली में है": ["दिल्ली"],
    "Данные лежат в Москве": ["МОСКВЕ"],
    "البَيانات في القاهرة": ["البيانات"],
    "Zoë met us at the café in the Straße": ["zoe", "CAFE", "cafe\u0301", "strasse", "meeting"],
    "train_df holds 2023 only": ["train_df", "df", "`train_df.head()`", "ｔｒａｉｎ"],
    "The db password rotates on Mondays": ["db", "DB?", "rotation"],
    "Call loadHTMLReport first": ["loadhtmlreport", "html report"],
    "用pandas读取": ["pandas"],
    "Tune hyperparameters last 🎉": ["hyperparam", "🎉"],
    "Pipe with %>% AND nothing else": ["%>%", "AND", '"pipe', "pipe*", "NEAR(pipe, x) OR -y:"],
}


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "ada", Path("/project"))


def texts(hits):
    return [hit.text for hit in hits]


def test_any_script_identifiers_and_signs_are_searchable(memory):
    for note in NOTES:
        memory.retain(note)
    found = {query: texts(memory.recall(query, limit=1)) for queries in NOTES.values() for query in queries}
    assert found == {query: [note] for note, queries in NOTES.items() for query in queries}
    assert memory.recall("") == memory.recall("?!*") == memory.recall('"') == memory.recall("db", limit=0) == []


@settings(max_examples=60, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(min_size=1, max_size=30).filter(lambda text: text.replace("\0", "").strip()))
def test_any_text_finds_itself(memory, text):
    id = memory.retain(text)
    memory.relevant(text)
    assert spaced_terms(text).split() == terms(text)
    assert id in [hit.id for hit in memory.recall(text, limit=1000)]


def test_a_whole_identifier_beats_its_parts(memory):
    for note in ("train_df is balanced", "the train df and test df differ", "test_df is skewed"):
        memory.retain(note)
    assert texts(memory.recall("train_df", limit=1)) == ["train_df is balanced"]


def test_tags_filter_and_are_searched(memory):
    memory.retain("Sales dip in May", tags=["finding", "q2"], thread="t")
    memory.retain("Sales data is in parquet", tags=["setup"], thread="t")
    assert texts(memory.recall("sales", tags=["finding"])) == ["Sales dip in May"]
    assert texts(memory.recall("", tags="setup")) == texts(memory.recall("setup", 1)) == ["Sales data is in parquet"]
    assert memory.recall("sales", tags=["finding", "setup"]) == []


def test_being_in_a_thread_is_no_handicap_against_a_note(memory):
    memory.retain("The boiler room is painted green")
    memory.retain("The boiler was serviced", thread="home")
    assert texts(memory.recall("boiler", 1)) == ["The boiler was serviced"]


def test_a_reply_is_found_by_its_question_in_the_same_thread_only(memory):
    memory.retain("Ada: Which optimiser worked?", thread="a")
    memory.retain("Cy: Lunch is at noon", thread="b")
    memory.retain("Bo: AdamW, by far", thread="a")
    assert texts(memory.recall("optimiser")) == ["Ada: Which optimiser worked?", "Bo: AdamW, by far"]
    assert texts(memory.recall("which optimiser did Bo like?", 1)) == ["Bo: AdamW, by far"]


@pytest.mark.parametrize("when", ["on 3 March 2024", "March 3rd, 2024", "2024-03-03", "in March", "in 2024"])
def test_a_date_in_the_query_picks_that_day(memory, when):
    memory.retain("Deployed the blue build", when=datetime(2024, 3, 3))
    memory.retain("Deployed the green build", when=datetime(2025, 6, 1))
    assert texts(memory.recall(f"what was deployed {when}?", 1)) == ["Deployed the blue build"]
    assert len(memory.recall("deployed on 31 February 2024, or 9999-12-31, or 0000-00")) == 2


def test_yesterday_needs_no_other_word(memory):
    memory.retain("Fixed the join", when=datetime.now() - timedelta(1))
    memory.retain("Drew the map", when=datetime.now() - timedelta(40))
    assert texts(memory.recall("what happened yesterday?")) == ["Fixed the join"]


def test_terms_too_common_to_score_still_find_the_record_that_has_them_all(memory, monkeypatch):
    monkeypatch.setattr(index, "_POSTINGS", 20)
    memory.retain("red green blue")
    for colour in ["red", "green", "blue"] * 100:
        memory.retain(f"{colour} paint")
    assert texts(memory.recall("blue green red", 1)) == ["red green blue"]


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("the target column is churn", "correction: the target column is churned_30d", "what is the target column?"),
        ("the target column is churn", "Actually the target column is label", "is the target column churn?"),
        ("The deadline is Friday", "The deadline is next Monday at noon, Lisbon time", "when is our deadline"),
        ("目标列是流失", "更正：目标列是三十天留存", "目标列是什么"),
    ],
)
def test_a_newer_statement_of_the_same_thing_comes_first(memory, old, new, query):
    for note in (old, "Lunch is at one", new):
        memory.retain(note)
    assert texts(memory.recall(query))[:2] == texts(memory.relevant(query))[:2] == [new, old]


def test_newer_means_by_date_and_a_similar_fact_is_not_a_correction(memory):
    memory.retain("The limit is 20 rows per page", when=datetime(2025, 1, 1))
    memory.retain("The limit is 10", when=datetime(2024, 1, 1))
    memory.retain("The sales table has 10 partitions")
    memory.retain("The orders table has 12 partitions")
    assert texts(memory.recall("limit", 1)) == ["The limit is 20 rows per page"]
    assert texts(memory.recall("sales table partitions", 1)) == ["The sales table has 10 partitions"]


def test_an_explicit_correction_takes_the_place_of_the_fact(memory):
    first = memory.retain("The warehouse is in Rotterdam")
    second = memory.retain("No: Antwerp", corrects=first)
    third = memory.retain("Ghent, since June", corrects=first)
    hits = memory.recall("warehouse")
    assert [(hit.id, hit.corrected_by) for hit in hits] == [(third, None), (second, third), (first, second)]
    assert texts(memory.relevant("Where is the warehouse?")) == ["Ghent, since June"]
    assert [(hit.id, hit.corrected_by) for hit in memory.recall(":")] == [(third, None), (second, third)]
    with pytest.raises(UsageError, match=f"corrected by {third}"):
        memory.promote(first)

    memory.promote(third)
    memory.retain("Bruges", corrects=third)
    assert texts(memory.promoted()) == ["Bruges"] and memory.relevant("Where is the warehouse?") == []


def test_forgetting_a_correction_revives_a_fact_only_if_it_was_the_last_and_says_so(memory):
    first = memory.retain("The warehouse is in Rotterdam")
    second = memory.retain("No: Antwerp", corrects=first)
    third = memory.retain("Ghent, since June", corrects=second)
    assert not memory.forget(second).notice
    assert texts(memory.relevant("Where is the warehouse?")) == ["Ghent, since June"]
    assert f"{first}, which it corrected, stands again" in memory.forget(third).notice


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Load train_df and describe it", ["train_df has duplicate rows"]),
        ("should I use pandas here?", ["I prefer polars over pandas"]),
        ("what is my name", ["My name is Ada"]),
        ("log line\n" * 100_000 + "why does pandas fail?", ["I prefer polars over pandas"]),
        ("plot the data", []),
        ("What does this code do?", []),
        ("Show the first rows", []),
        ("Are units metric?", []),
        ("thanks!", []),
        ("", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_what_bears_on_a_message_is_relevant(memory, message, expected):
    for note in ("train_df has duplicate rows", "The data lives in /srv", "My name is Ada", "Code style is black"):
        memory.retain(note)
    memory.retain("I prefer polars over pandas")
    memory.retain("I prefer polars over pandas")
    memory.promote("Units are metric")
    assert texts(memory.relevant(message)) == expected


def test_what_is_relevant_follows_the_store_and_a_rebuilt_index(memory, tmp_path):
    first, _ = memory.retain("Penguins nest in March"), memory.retain("Walruses dive")
    assert texts(memory.relevant("walruses")) == ["Walruses dive"]
    (other := Memory(tmp_path / "ada", Path("/project"))).forget(first)
    other.retain("Walruses sleep")
    for _ in range(2):
        assert sorted(texts(memory.relevant("walruses"))) == ["Walruses dive", "Walruses sleep"]
        shutil.rmtree(tmp_path / "ada/memory/index")


def test_embeddings_find_a_meaning_and_are_forgotten_too(tmp_path, monkeypatch):
    memory = Memory(tmp_path / "ada", Path("/project"), MemoryOptions(embeddings=True))
    memory.retain("Invoices are stored as parquet")
    pet = memory.retain("Biscuit is a golden retriever", thread="home")
    memory.retain("The boiler was serviced", thread="home")
    memory.retain("Quarterly revenue fell")

    monkeypatch.setattr(vectors, "_AT_ONCE", 3)
    assert "1 older record will be embedded" in memory.recall("dog").notice
    assert (hits := memory.recall("which breed of dog?"))[0].id == pet and not hits.notice
    assert texts(memory.recall("earnings dropped", 1)) == ["Quarterly revenue fell"]

    file = tmp_path / "ada/memory/index/vectors.sqlite"
    made_from_it = memory._vectors.database.rows("SELECT vector FROM vectors WHERE ? IN (id, previous)", pet)
    assert [vector[-64:] in file.read_bytes() for (vector,) in made_from_it] == [True, True]
    Memory(tmp_path / "ada", Path("/project")).forget(pet)  # by a kernel that uses no embeddings
    assert not any(vector[-64:] in file.read_bytes() for (vector,) in made_from_it)

    file.write_bytes(b"damage" * 1000)
    assert len(memory.recall("dog")) == 3 and texts(memory.recall("heating", 1)) == ["The boiler was serviced"]


def test_without_a_model_the_search_is_by_words_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("diploid_kernel.memory.encoder.cached_assets_path", lambda *_, **__: tmp_path)
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text('{"model_type": "mpnet", "hidden_act": "gelu"}')

    def notice():
        memory = Memory(tmp_path / "ada", Path("/project"), MemoryOptions(embeddings=str(model)))
        id = memory.retain("The depot is in Antwerp")
        hits = memory.recall("depot")
        assert hits[0].id == id
        return hits.notice

    assert "only BERT models are supported" in notice()
    monkeypatch.setitem(sys.modules, "diploid_kernel.memory.encoder", None)
    assert "the `local` extra" in notice()
