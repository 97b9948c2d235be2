"""What a `Trainer` asks of the processor or the GPU. All decisions are the trainer's."""

from typing import NamedTuple, Protocol

from ..core.arrays import Array
from .schedule import LearningRates
from .state import State
from .target import Target


class Step(NamedTuple):
    """One step of Adam on one view."""

    view: int  # the same number means the same target, until its size changes
    target: Target
    rates: LearningRates
    degree: int  # the harmonics are first padded with zeros to at least this
    antialiased: bool
    alpha_weight: float  # in the loss, beside a third for each colour
    max_dc: float  # the limit on the first harmonic's size
    gains: Array | None = None  # (4,) float32 factors for the render, before the loss


class Report(NamedTuple):
    """What a step found."""

    loss: float
    # For a step with gains, as from `exposure.mean_colours`.
    colours: Array | None


class Rearrangement(NamedTuple):
    """The outcome of density control."""

    sources: Array  # (m,) the old row that each new one copies
    children: Array  # (k,) new rows that get other values, and first moments of zero
    values: Array  # (k, 16)


class Backend(Protocol):
    """Holds a fit's `State`, and takes its steps. Calls take effect in their order."""

    def __len__(self) -> int:
        """The number of splats."""

    def load(self, state: State) -> None:
        """Take over a whole state."""

    def read(self, name: str) -> Array:
        """Give one array of the state. It must not be changed, and a later call may change it."""

    def read_columns(self, columns: tuple[int, ...]) -> Array:
        """Give up to four columns of `values`, which is much less to fetch than all of it."""

    def read_rows(self, rows: Array) -> Array:
        """Give some rows of `values`."""

    def write(self, name: str, array: Array) -> None:
        """Replace one array of the state with another of its shape."""

    def rearrange(self, change: Rearrangement) -> None:
        """Copy, drop and change splats, and zero the statistics."""

    def optimise(self, step: Step) -> None:
        """Start a step."""

    def reports(self, wait: bool) -> list[Report]:
        """Give the new reports of the steps that have ended, in order; with `wait`, of all."""
