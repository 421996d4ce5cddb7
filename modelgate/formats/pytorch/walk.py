"""Finding the tensors in whatever was saved, and naming them as a `state_dict` would."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.formats.common.pickles.machine import PickledObject, call
from modelgate.formats.common.pickles.source import PickleError
from modelgate.formats.pytorch.storages import Storage
from modelgate.formats.pytorch.tensors import TensorView, as_view

# None adds nothing to the name.
Children = Iterable[tuple[str | None, Any]]
_MODULE_TABLES = ("_modules", "_parameters", "_buffers")
# A module can be shared, and each of its names matters; but a few references can also spell endless paths.
_MOST_VISITS = 32
_LONGEST_NAME = 1000
_BYTES_PER_NAME = 500
_WITHOUT_VALUES = (
    "torch._utils._rebuild_meta_tensor_no_storage",
    "torch._export.serde.serialize._reconstruct_fake_tensor",
)
_CONTAINERS = (PickledObject, Storage, list, tuple)


class Found(NamedTuple):
    name: str
    # None for a tensor on the meta device, which has a shape and no values.
    view: TensorView | None
    in_optimizer: bool


class _Level(NamedTuple):
    identity: int
    name: str
    in_optimizer: bool
    children: Iterator[tuple[str | None, Any]]


def find_tensors(roots: Children, unpack: Callable[[Any], Any]) -> Iterator[Found]:
    """Yields each tensor in what was loaded, with its name. `unpack` reads a file that the pickle holds as bytes."""
    path = [_Level(0, "", False, iter(roots))]
    on_path: set[int] = set()
    # These also keep each object alive, so that its id stays its own.
    seen: dict[int, tuple[Any, TensorView | None, int]] = {}
    steps = name_bytes = 0
    while path:
        level = path[-1]
        key, value = next(level.children, (None, path))
        steps += 1
        if steps > 2 * limits.PICKLE_OPCODES or len(path) > limits.PICKLE_DEPTH:
            raise PickleError("its objects are more, or nested deeper, than modelgate follows")
        if value is path:
            on_path.discard(path.pop().identity)
            continue
        if not isinstance(value, _CONTAINERS) or id(value) in on_path:
            continue
        _, view, visits = seen.get(id(value)) or (value, as_view(_with_storage(value, unpack)), 0)
        seen[id(value)] = value, view, visits + 1
        name = level.name
        if key and len(name) < _LONGEST_NAME:
            name = f"{name}.{key[:_LONGEST_NAME]}" if name else key[:_LONGEST_NAME]
        if view or (isinstance(value, PickledObject) and value.name in _WITHOUT_VALUES):
            # Each name costs memory, and a reference to a tensor takes only two bytes.
            name_bytes += len(name) + _BYTES_PER_NAME
            if name_bytes > limits.STRUCTURE_BYTES:
                raise PickleError("it gives its tensors more names than modelgate follows")
            yield Found(name or "tensor", view, level.in_optimizer)
        elif visits < _MOST_VISITS:
            on_path.add(id(value))
            path.append(_Level(id(value), name, level.in_optimizer or _is_optimizer(value), iter(_children(value))))


def _with_storage(value: Any, unpack: Callable[[Any], Any]) -> Any:
    """Returns a value with its storage unpacked: `pickle.dump` of a tensor holds that as a whole legacy file."""
    match value:
        case PickledObject(name="torch.storage._load_from_bytes"):
            return unpack(_content(value))
        case PickledObject(arguments=(PickledObject(name="torch.storage._load_from_bytes") as nested, *_)):
            return PickledObject(value.name, (unpack(_content(nested)), *value.arguments[1:8]))
    return value


def _content(nested: PickledObject) -> str | bytes:
    match nested.arguments:
        case (bytes() as content,) | (PickledObject(arguments=(str() as content, *_)),):
            return content
    raise PickleError("a storage inside it is malformed")


def _children(value: Any) -> Children:
    if not isinstance(value, PickledObject):
        return _numbered(value)
    match value.name, value.arguments:
        case "torch._tensor._rebuild_from_type_v2" | "torch._tensor._rebuild_from_type", (build, _, arguments, state):
            return (None, call(build, arguments)), (None, state)
        case "torch._utils._rebuild_nested_tensor", (buffer, *_):
            return ((None, buffer),)
    return _members(value)


def _members(node: PickledObject) -> Children:
    # Parameters, devices and TorchScript's type tags only wrap what they are given.
    wraps = node.name.startswith(("torch._utils._rebuild", "torch.jit._pickle.")) or len(node.arguments) == 1
    match node.name, node.arguments:
        # Python 2 gave an OrderedDict its items as an argument.
        case "collections.OrderedDict", (list() as pairs,):
            for number, pair in enumerate(pairs):
                is_pair = isinstance(pair, list | tuple) and len(pair) == 2
                yield (_key(pair[0], number), pair[1]) if is_pair else (None, pair)
        case _:
            yield from ((None, argument) for argument in node.arguments) if wraps else _numbered(node.arguments)
    yield from _numbered(node.items)
    for at in range(0, len(node.pairs), 2):
        key = _key(node.pairs[at], at // 2)
        yield None if key in _MODULE_TABLES else key, node.pairs[at + 1]
    # An optimizer object's state is keyed by the parameters themselves.
    yield from ((f"key{at // 2}", node.pairs[at]) for at in range(0, len(node.pairs), 2))
    yield None, node.state


def _numbered(values: Iterable[Any]) -> Children:
    return ((str(number), value) for number, value in enumerate(values))


def _key(key: Any, position: int) -> str:
    return str(key if isinstance(key, str | int | float) else position)


def _is_optimizer(value: Any) -> bool:
    if not isinstance(value, PickledObject):
        return False
    keys = {key for key in value.pairs[::2] if isinstance(key, str)}
    return (value.name.startswith("torch.optim.") and ".swa_utils." not in value.name) or {
        "state",
        "param_groups",
    } <= keys
