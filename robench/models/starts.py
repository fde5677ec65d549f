"""The untrained network that a base recipe starts from, with its tokenizer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import tokenizers
import torch
import transformers
from tokenizers import models, normalizers, pre_tokenizers

from robench.errors import InputError
from robench.models.checkpoints import Checkpoint, VectorFile
from robench.models.loading import Network, Tokenizer, load_network, load_tokenizer, naming
from robench.models.networks import RecurrentHead, VectorNetwork
from robench.text.vectors import read_vectors
from robench.text.words import Fields

FILE_WORDS = 100_000
"""A file's first words are kept for the sake of test rows and attacks, beside all that the training rows have."""
SPREAD = 0.15
"""About that of word2vec's numbers, which the published learning rates are for."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        yield


def _from_file(file: VectorFile, texts: Sequence[Fields]) -> tuple[Tokenizer, torch.Tensor]:
    """As in Chen and Ji's code: small random vectors for the training words that the file lacks, zeros for padding."""
    vectors = read_vectors(file.path)
    backend = tokenizers.Tokenizer(models.WordLevel({}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    fold = all(word == word.lower() for word in vectors)
    backend.normalizer = normalizers.Sequence([normalizers.Lowercase()] * fold)
    used = {
        word
        for fields in texts
        for text in fields
        for word, _ in backend.pre_tokenizer.pre_tokenize_str(text.lower() if fold else text)
    }
    if len(used & vectors.keys()) < len(used) / 10:
        raise InputError(f"{file.name} has fewer than a tenth of the training words. Is it for this language?")
    vocabulary = list(dict.fromkeys(["[PAD]", "[UNK]", *list(vectors)[:FILE_WORDS], *sorted(used)]))
    backend.model = models.WordLevel({word: index for index, word in enumerate(vocabulary)}, "[UNK]")
    table = (torch.rand(len(vocabulary), len(next(iter(vectors.values())))) * 2 - 1) * 0.01
    table[1] *= 5
    known = [index for index, word in enumerate(vocabulary) if word in vectors]
    table[known] = torch.from_numpy(np.array([vectors[vocabulary[index]] for index in known]))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]"), table


def _from_model(checkpoint: Checkpoint) -> tuple[Tokenizer, torch.Tensor]:
    tokenizer = load_tokenizer(checkpoint)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    table = load_network(transformers.AutoModel, checkpoint)[0].get_input_embeddings().weight.detach()
    centred = table - table.mean(0)
    return tokenizer, centred * SPREAD / centred.std()


def new_network(
    start: Checkpoint | VectorFile, kind: str, layers: int | None, labels: list[str], texts: Sequence[Fields]
) -> tuple[Network, Tokenizer]:
    """What is not pretrained is drawn from torch's random state."""
    if kind in ("lstm", "cnn"):
        tokenizer, table = _from_file(start, texts) if isinstance(start, VectorFile) else _from_model(start)
        table[tokenizer.pad_token_id] = 0
        network = VectorNetwork(labels, tokenizer.pad_token_id, kind, *table.shape)
        network.embeddings.vectors.table.copy_(table)
        return network, tokenizer
    assert isinstance(start, Checkpoint)
    tokenizer, lowest = load_tokenizer(start), {"num_hidden_layers": layers} if layers else {}
    if kind == "bilstm-head":
        encoder = load_network(transformers.AutoModel, start, **lowest)[0]
        return RecurrentHead(labels, tokenizer.pad_token_id, encoder), tokenizer
    auto_class = transformers.AutoModelForSequenceClassification
    return load_network(auto_class, start, **naming(labels), **lowest, ignore_mismatched_sizes=True)[0], tokenizer
