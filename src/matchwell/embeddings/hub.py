"""Pre-trained models, by their name on the Hugging Face hub or from a folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors import SafetensorError, safe_open

from matchwell.embeddings import require
from matchwell.embeddings.devices import fast_precision
from matchwell.embeddings.sequences import Sequences, batches_by_length
from matchwell.errors import InputError
from matchwell.runtime import Array, report

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PRESETS = {
    "albert": "albert/albert-base-v2",
    "bert": "google-bert/bert-base-uncased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "minilm": DEFAULT_MODEL,
    "roberta": "FacebookAI/roberta-base",
    "xlnet": "xlnet/xlnet-base-cased",
}
_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_BATCH = 64


def _unusable(model: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"Cannot load the model {model!r}: {cause} Give the name of a model on the Hugging Face "
        "hub, or a folder with its model.safetensors and tokenizer.json."
    )


def _on_disk(model: str, name: str) -> str | None:
    """A copy on disk comes first: it needs no network, and a saved matcher was trained on it."""
    if Path(model).is_dir():
        return str(Path(model) / name)
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else None


def _file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download

    return _on_disk(model, name) or hf_hub_download(model, name)


@lru_cache(maxsize=2)
def _input_table(model: str) -> Array:
    with safe_open(_file(model, "model.safetensors"), "pt") as weights:
        names = [name for name in weights.keys() if name.endswith("word_embeddings.weight")]  # noqa: SIM118
        if not names:
            raise ValueError("it has no word_embeddings, as models of the BERT family do.")
        table = weights.get_tensor(names[0]).float().numpy()
    # What all pieces have in common would make any two words look alike.
    return table - table.mean(axis=0)


def subword_vectors(model: str, words: pl.Series) -> Array:
    """For each word, the sum of the model's input vectors for its pieces."""
    require("huggingface_hub", "tokenizers")
    from tokenizers import Tokenizer

    try:
        table = _input_table(model)
        tokenizer = Tokenizer.from_str(Path(_file(model, "tokenizer.json")).read_text("utf-8"))
    except (OSError, ValueError, SafetensorError) as error:
        raise _unusable(model, error) from error
    tokenizer.no_padding()
    encodings = tokenizer.encode_batch_fast(words.to_list(), add_special_tokens=False)
    ids = pl.Series([encoding.ids for encoding in encodings], dtype=pl.List(pl.Int32))
    pieces = Sequences.of(ids.explode().drop_nulls().to_numpy(), ids.list.len().to_numpy())
    # Words in a script that the model lacks would otherwise all get one vector.
    known = pieces.items != tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", "") or "")
    return pieces.matrix(known.astype(np.float32), len(table)) @ table


def model_name(given: object, option: str) -> str:
    """A preset's name on the hub, a folder's whole path, or else the name as it is."""
    if not isinstance(given, str | os.PathLike) or not (name := os.fspath(given)):
        raise InputError(
            f"{option} is {given!r}. Use {', '.join(PRESETS)}, a name on the Hugging Face hub, "
            "or a folder."
        )
    if isinstance(given, str) and name.lower() in PRESETS:
        return PRESETS[name.lower()]
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.absolute())
    if not isinstance(given, str) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise InputError(f"{option} is {name!r}, and there is no such folder. Check the path.")
    return name


def is_sentence_model(model: str) -> bool:
    """Whether sentence-transformers trained it to give like texts like vectors."""
    return model.startswith("sentence-transformers/") or Path(model, "modules.json").is_file()


@contextmanager
def _quietly() -> Iterator[None]:
    """Its bars would be drawn across the job's own, and it warns of heads that go unused."""
    from transformers.utils import logging

    had_bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def pretrained(model: str | os.PathLike[str]) -> tuple[Any, Any]:
    """A model's tokenizer, and its network in float32. No code or pickle of its own is run."""
    require("transformers")
    from transformers import AutoModel, AutoTokenizer

    model = model_name(model, "The model")
    try:
        is_here = all(_on_disk(model, name) for name in _FILES)
        both: dict[str, Any] = {"trust_remote_code": False, "local_files_only": is_here}
        with _quietly():
            network, loading = AutoModel.from_pretrained(
                model, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **both
            )
            tokenizer = AutoTokenizer.from_pretrained(model, **both)
        if lacking := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it has no weights for {lacking[0]}.")
        if network.config.is_encoder_decoder or network.main_input_name != "input_ids":
            raise ValueError("it is not an encoder of text, as BERT is.")
        # Without its files, transformers makes up a tokenizer that knows no word.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer.")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        if isinstance(error, OSError) and not Path(model).is_dir():
            raise InputError(
                f"Cannot load the model {model!r}. It is not a folder, and the Hugging Face hub "
                "cannot be reached or has no such model with safetensors weights. Check the name "
                f"and the connection. The presets are {', '.join(PRESETS)}."
            ) from error
        raise _unusable(model, error) from error
    return tokenizer, network


def sentence_vectors(model: str, texts: pl.Series, device: torch.device, longest: int) -> Array:
    """For each text, the mean of the model's outputs for its first `longest` pieces."""
    tokenizer, network = pretrained(model)
    network.to(device).eval()
    distinct = texts.unique().sort()
    vectors = np.zeros((len(distinct), network.config.hidden_size), np.float32)
    batches = batches_by_length(distinct.str.len_bytes().to_numpy(), _BATCH)
    longest = min(longest, tokenizer.model_max_length)
    for done, batch in enumerate(batches, 1):
        inputs = tokenizer(
            distinct[batch].to_list(),
            padding=True,
            truncation=True,
            max_length=longest,
            return_tensors="pt",
        ).to(device)
        with torch.inference_mode(), fast_precision(device):
            outputs = network(**inputs).last_hidden_state.float()
        real = inputs["attention_mask"][..., None]
        vectors[batch] = ((outputs * real).sum(1) / real.sum(1).clamp(min=1)).cpu().numpy()
        report("Embedding records", done, len(batches))
    return vectors[texts.rank("dense").to_numpy() - 1]
