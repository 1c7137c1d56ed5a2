import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tests.adapter.shops import WORDS

SPECIALS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
BERT = {
    "hidden_size": 48,
    "num_attention_heads": 2,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
}
SHAPES = {
    "bert": BERT,
    "albert": BERT | {"embedding_size": 16},
    "roberta": BERT | {"type_vocab_size": 1, "max_position_embeddings": 66},
    "distilbert": {"dim": 48, "n_heads": 2, "hidden_dim": 96, "n_layers": 4},
    "xlnet": {"d_model": 48, "n_head": 2, "d_inner": 96, "n_layer": 4},
    "t5": {"d_model": 16, "d_kv": 8, "num_heads": 2, "d_ff": 16, "num_layers": 1},
}


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MATCHWELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MATCHWELL_CACHE_MB", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of an architecture. XLNet is tested only so."""
    root = tmp_path_factory.mktemp("models")

    def folder_of(kind="bert", seed=0):
        if not (folder := root / f"{kind}-{seed}").exists():
            vocabulary = {word: at for at, word in enumerate(SPECIALS + WORDS)}
            own = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
            own.pre_tokenizer = pre_tokenizers.Whitespace()
            own.post_processor = processors.TemplateProcessing(
                "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 2), ("[SEP]", 3)]
            )
            wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=own, pad_token="[PAD]")
            wrapped.save_pretrained(folder)
            torch.manual_seed(seed)
            options = {"vocab_size": len(vocabulary), "pad_token_id": 1, **SHAPES[kind]}
            config = transformers.AutoConfig.for_model(kind, **options)
            transformers.AutoModel.from_config(config).save_pretrained(folder)
        return str(folder)

    return folder_of
