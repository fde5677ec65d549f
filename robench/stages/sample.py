"""The stage that picks the rows of the pool which a method edits and trains on."""

from collections.abc import Mapping, Sequence

import numpy as np

from robench.data.rows import Rows
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Seed, Stage
from robench.errors import InputError
from robench.hashing import random_stream
from robench.models.checkpoints import Checkpoint
from robench.registry import Bound
from robench.samplers import Pool, select
from robench.stages.predict import Score
from robench.traits import SamplerTraits
lazy from robench.models.sentence_encoder import SentenceEncoder


class Sample(Stage[int]):
    """Indices into the pool, none of which an earlier round took."""

    pool: Rows
    classes: list[str]
    scores: Score | None
    signals: Mapping[str, Stage]
    encoder: Checkpoint | None
    earlier: Sequence[Sample]
    sampler: Bound[SamplerTraits]
    count: int
    balanced: bool
    stream: Seed
    code = (*MODEL_CODE, "samplers/__init__.py", "models/sentence_encoder.py")

    def compute(self, given: Given, shard: slice) -> list[int]:
        def embed() -> np.ndarray:
            if not self.encoder:
                raise InputError(
                    f'Register the sampler {self.sampler.name} with needs=["probabilities", "embeddings"].'
                )
            return given.helper(SentenceEncoder, self.encoder).embed([" ".join(fields) for fields in texts])

        texts, labels = [row.fields for row in self.pool.examples], [row.label for row in self.pool.examples]
        probabilities = (
            np.array(given[self.scores]) if self.scores else np.full((len(texts), len(self.classes)), np.nan)
        )
        signals = {name: np.array(given[stage]) for name, stage in self.signals.items()}
        scores = self.sampler(
            Pool(texts, labels, self.classes, probabilities, random_stream(self.stream), embed, signals)
        )
        taken = {index for sample in self.earlier for index in given[sample]}
        return sorted(select(scores, len(texts), self.count, taken, labels if self.balanced else None))
