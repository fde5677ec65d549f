"""A classifier before it is loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from robench.models import Classifier
lazy from robench.models.runtime import Runtime


class ModelSource(ABC):
    name: str
    digest: str
    """Of its own files."""
    identity: str
    """Of all that decides its answers, in whichever version of robench."""
    has_gradients: bool
    watched: int | None = None
    """The output of the class that it is there to catch, if it is such a model."""

    @property
    def key(self) -> str:
        return self.identity

    @abstractmethod
    def class_names(self) -> list[str]:
        """Of its outputs, as it spells them."""

    @abstractmethod
    def open(self, runtime: Runtime, outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        """`outputs` has the suite's name for each of those."""

    def plan_for(self, texts: float) -> None:  # noqa: B027
        """It is about to be asked about this many. One that costs money says so, or refuses."""
