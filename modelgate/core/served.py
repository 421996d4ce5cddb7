"""The interface that a model server's config promises. A baseline stores these types, so add fields with defaults."""

from dataclasses import dataclass

from modelgate.core.description import Description
from modelgate.core.model import Shape


@dataclass(frozen=True)
class ServedPort:
    """A tensor, a column or a parameter of a request or a response."""

    # One without a name goes by its position, as `#0`.
    name: str
    dtype: str | None = None
    # With the batch axis. None for a column, or where the config does not say.
    shape: Shape = None
    is_optional: bool = False
    # The types that the server converts to `dtype` by itself.
    converts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Served:
    """What clients send to a server for one model, and what they get back."""

    # The name of the file that says so.
    source: str
    # None where the file leaves them to the model.
    inputs: tuple[ServedPort, ...] | None = None
    outputs: tuple[ServedPort, ...] | None = None
    parameters: tuple[ServedPort, ...] = ()
    # The most rows in one request, if there is a limit.
    largest_batch: int | None = None
    # Whether the server picks the inputs by their names, and drops those that it does not know.
    ignores_other_inputs: bool = False


class ServerDescription(Description):
    """A server's config of a model. It is checked even if the model itself is not read."""

    def served(self) -> Served | None:
        """Returns the interface that the config promises, or None if it promises none or does not parse."""
        return None
