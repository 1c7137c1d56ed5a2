import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model

from matchwell import InputError, storage
from matchwell.embeddings import devices, hub
from matchwell.embeddings.sequences import Sequences, Words, batches_by_length
from matchwell.embeddings.words import CharacterGrams, Learned, Subwords, VectorFile, restore, unit
from matchwell.engine.task import read_task

FRUIT, METAL = ["apple", "pear", "plum", "mango"], ["iron", "zinc", "copper", "nickel"]


def cosine(embedding, first, second):
    vectors = embedding.vectors(pl.Series([first, second]))
    return vectors[0] @ vectors[1]


@pytest.fixture(scope="module")
def sentences():
    draw = np.random.default_rng(0)
    return [draw.choice(topic, 8).tolist() for topic in (FRUIT, METAL) for _ in range(300)]


@pytest.fixture(scope="module")
def words(sentences):
    table = pl.DataFrame({"name": map(" ".join, sentences)})
    return Words.of(read_task([table]).job.records)


def test_words_follow_the_fields_and_skip_missing_values():
    table = pl.DataFrame({"name": ["Red Fox", "Red", None], "town": ["Oslo", None, None]})
    records = read_task([table]).job.records
    words = Words.of(records)
    matrix, real = words.of_record.take(records.of_row[0]).padded()
    spelt = [words.vocabulary[row[held]].to_list() for row, held in zip(matrix, real, strict=True)]
    assert spelt == [["red", "fox", "oslo"], ["red"], []]
    assert words.sif_weights(0.25).tolist() == pytest.approx([1 / 2, 1 / 2, 1 / 3])


def test_sequences_are_taken_and_cut():
    taken = Sequences.of(np.arange(1, 7), np.array([3, 0, 1, 2])).take(np.array([3, -1, 0]), 2)
    assert taken.padded()[0].tolist() == [[5, 6], [0, 0], [1, 2]]


@pytest.mark.parametrize("shuffle", [None, np.random.default_rng(0)])
def test_batches_hold_everything_once_with_little_padding(shuffle):
    lengths = np.random.default_rng(1).integers(1, 100, 1000)
    batches = batches_by_length(lengths, 32, shuffle)
    assert sorted(np.concatenate(batches)) == list(range(1000))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.2 * lengths.sum()


def test_grams_give_the_cosine_of_the_shared_grams():
    # Of their 11 and 9 grams of three or four characters, 5 are shared.
    expected = 5 / (11 * 9) ** 0.5
    assert cosine(CharacterGrams(size=1_000_000), "colour", "color") == pytest.approx(
        expected, 0.02
    )


def test_the_default_knows_meaning_and_spelling():
    embedding = Subwords()
    assert cosine(embedding, "sofa", "couch") > cosine(embedding, "sofa", "printer") + 0.2
    assert cosine(embedding, "kdl40v", "kdl40") > 0.6
    # The model has no pieces for either word.
    assert abs(cosine(embedding, "ᚠᚢᚦ", "ⴰⴱⴳ")) < 0.2


@pytest.mark.parametrize("level", ["word", "character"])
def test_learned_vectors_know_which_words_go_together(words, level):
    embedding = Learned(level=level, size=16, epochs=60).fit(words)
    assert cosine(embedding, "apple", "pear") > cosine(embedding, "apple", "zinc") + 0.1
    misspelt = cosine(embedding, "copper", "coppers")
    assert misspelt > 0.8 if level == "character" else misspelt == 0


@pytest.mark.parametrize(
    "embedding",
    [CharacterGrams(), Subwords(), Learned(size=8, epochs=1), Learned(level="word", size=8)],
    ids=repr,
)
def test_a_word_keeps_its_vector_in_another_job_and_after_saving(words, embedding, tmp_path):
    fitted = embedding.fit(words)
    storage.save(tmp_path, "words", fitted.state())
    vectors = fitted.vectors(pl.Series(["apple", "unseen", "zinc"]))
    assert vectors.dtype == np.float32
    for again in (restore(storage.load(tmp_path, "words")), embedding.fit(words)):
        np.testing.assert_allclose(again.vectors(pl.Series(["zinc", "unseen"])), vectors[:0:-1])


@pytest.fixture(scope="module")
def fasttext(sentences):
    return FastText(sentences, vector_size=8, bucket=500, min_n=2, max_n=4, epochs=1, workers=1)


def test_a_fasttext_file_gives_its_own_vectors_to_known_and_unknown_words(fasttext, tmp_path):
    save_facebook_model(fasttext, str(tmp_path / "vectors.bin"))
    asked = ["plum", "plums", "zinc", "é"]
    found = VectorFile(tmp_path / "vectors.bin").vectors(pl.Series(asked))
    np.testing.assert_allclose(found, unit(fasttext.wv[asked]), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [("w2v.txt", {}), ("glove.txt", {"write_header": False}), ("w2v.bin", {"binary": True})],
)
def test_word2vec_and_glove_files(fasttext, tmp_path, name, options):
    fasttext.wv.save_word2vec_format(str(tmp_path / name), **options)
    found = VectorFile(tmp_path / name).vectors(pl.Series(["plum", "plums"]))
    np.testing.assert_allclose(found, [unit(fasttext.wv[["plum"]])[0], np.zeros(8)], atol=1e-6)


def test_the_first_spelling_in_a_cased_file_wins(tmp_path):
    (tmp_path / "cased.txt").write_text("Paris 1 0\nparis 0 1\n")
    assert VectorFile(tmp_path / "cased.txt").vectors(pl.Series(["paris"])).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "content", [None, b"", b"two words\n", b"3 2\na 1 2\n", b"a 1 2\nb 1 2 3\n", b"\xba\x16O/\x0c"]
)
def test_a_bad_vector_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read word vectors from .*bad\.txt"):
        VectorFile(tmp_path / "bad.txt").vectors(pl.Series(["a"]))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        Subwords(model=tmp_path).vectors(pl.Series(["a"]))


def test_padding_does_not_change_a_sentence_vector():
    texts = pl.Series(["red fox", "a much longer text about a printer and its ink", "red fox"])
    together, alone = (
        unit(hub.sentence_vectors(hub.DEFAULT_MODEL, some, torch.device("cpu"), 32))
        for some in (texts, texts[:1])
    )
    assert (together @ alone[0] > 0.999).tolist() == [True, False, True]


def test_an_unusable_device_is_named():
    with pytest.raises(InputError, match="cannot use the device 'cuda:99'"):
        devices.choose_device("cuda:99")


def test_seeding_leaves_the_callers_random_numbers_alone():
    before = torch.random.get_rng_state()
    with devices.seeded(3, torch.device("cpu")):
        torch.rand(1)
    assert torch.equal(before, torch.random.get_rng_state())


def test_without_the_extra_the_error_gives_the_command(tmp_path):
    (table := tmp_path / "table.csv").write_text("name\na\nb\n")
    code = "import sys; sys.modules['torch'] = None; from matchwell.cli import main; main()"
    command = [sys.executable, "-c", code, "block", table, "--blocker", "sif"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2
    assert 'pip install ".[deep]"' in " ".join(run.stderr.split())
