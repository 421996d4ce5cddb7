"""Records that are cheap to define. Python's own write and compile methods for each class, which took half of a small
check. To a type checker, and to the functions of `dataclasses`, these are Python's own.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

__all__ = ["REQUIRED", "Field", "NamedTuple", "dataclass", "field", "fields_of", "replace"]
REQUIRED: Any = object()
# Each of its fields reads a place in any tuple.
_Places = namedtuple("_Places", "a b c d e f g h i j k l m n o p q r s t u v w x y z")


class _Tuple(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]

    @classmethod
    def _make(cls, values: Any) -> Any:
        return cls(*values)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, /, **changes: Any) -> Any:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no {', '.join(changes)}")
        return changed

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"


@cache
def _packing(count: int) -> CodeType:
    listed = "".join(f"_{at}, " for at in range(count))
    code: CodeType = eval(f"lambda _class, {listed}: new(_class, ({listed}))").__code__
    return code


class _TupleMaker(type):
    def __new__(cls, title: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        record: Any = type(title, (_Tuple,), body | {"__slots__": ()})
        names = record._fields = tuple(record.__annotations__)
        defaults = record._field_defaults = {name: body[name] for name in names if name in body}
        for at, name in enumerate(names):
            setattr(record, name, getattr(_Places, _Places._fields[at]))

        def new(*values: Any, **named: Any) -> Any:
            code = _packing(len(names)).replace(co_name=title, co_varnames=("_class", *names))
            made = FunctionType(code, {"new": tuple.__new__}, None, tuple(defaults.values()))
            record.__new__ = staticmethod(made)
            return made(*values, **named)

        record.__new__ = staticmethod(new)
        return record


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = type.__new__(_TupleMaker, "NamedTuple", (), {})


class Field(NamedTuple):
    default: Any = REQUIRED
    default_factory: Callable[[], Any] | None = None
    repr: bool = True

    def blank(self) -> Any:
        return self.default_factory() if self.default_factory else self.default


def fields_of(record: object) -> dict[str, Field]:
    """Takes a class or an instance. Anything that is not one of these has no fields."""
    return getattr(record, "_declared", {})


def _declare(record: Any, eq: bool) -> Any:
    hints = record.__annotations__.items()
    own = {name: vars(record).get(name, REQUIRED) for name, hint in hints if "ClassVar[" not in str(hint)}
    declared = fields_of(record) | {
        name: each if isinstance(each, Field) else Field(each) for name, each in own.items()
    }

    def initialize(self: Any, *values: Any, **named: Any) -> None:
        record.__init__ = _initializer(record.__name__, declared)
        record.__init__(self, *values, **named)

    record._declared = declared
    setattr(record, "__match_args__", tuple(declared))  # noqa: B010
    record.__dataclass_fields__, record.__dataclass_params__ = _AsPythonHasIt("fields"), _AsPythonHasIt("params")
    record.__init__, record.__repr__, record.__setattr__, record.__delattr__ = initialize, _shown, _refuse, _refuse
    if eq:
        record.__eq__, record.__hash__ = _equals, lambda self: hash(_values(self))
    return record


def _initializer(title: str, declared: dict[str, Field]) -> Any:
    """Compiled when a class is first used: most never are, and some are made a million times."""
    scope: dict[str, Any] = {"_fields": declared, "_absent": REQUIRED}
    lines = ["_state = _self.__dict__"]
    for name, each in declared.items():
        made = f"_fields[{name!r}].blank() if {name} is _absent else " if each.default_factory else ""
        lines.append(f"_state[{name!r}] = {made}{name}")
    exec(f"def {title}(_self, {', '.join(declared)}): {'; '.join(lines)}", scope)
    optional = (each for each in declared.values() if each.default is not REQUIRED or each.default_factory)
    scope[title].__defaults__ = tuple(each.default for each in optional)
    return scope[title]


def _values(self: Any) -> tuple[Any, ...]:
    return tuple(map(vars(self).__getitem__, self._declared))


def _equals(self: Any, other: Any) -> Any:
    return _values(self) == _values(other) if type(self) is type(other) else NotImplemented


def _shown(self: Any) -> str:
    parts = (f"{name}={getattr(self, name)!r}" for name, each in self._declared.items() if each.repr)
    return f"{type(self).__qualname__}({', '.join(parts)})"


def _refuse(self: Any, name: str, *_: Any) -> None:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot change the field {name!r}")


class _AsPythonHasIt:
    """What `dataclasses.asdict` and its kin look for, made only if a program calls them."""

    def __init__(self, part: str) -> None:
        self._name = f"__dataclass_{part}__"
        self._twin: type | None = None

    def __get__(self, _: object, record: type) -> Any:
        import dataclasses

        if self._twin is None:
            hints = {
                name: hint for each in reversed(record.__mro__[:-1]) for name, hint in each.__annotations__.items()
            }
            rows = [(name, hints[name], _as_python_has_it(each)) for name, each in fields_of(record).items()]
            self._twin = dataclasses.make_dataclass(record.__name__, rows, frozen=True)
        return getattr(self._twin, self._name)


def _as_python_has_it(own: Field) -> Any:
    import dataclasses

    given = {name: value for name, value in own._asdict().items() if value is not Field._field_defaults[name]}
    return dataclasses.field(**given)


if TYPE_CHECKING:
    from dataclasses import dataclass, field, replace
else:
    field = Field

    def dataclass(*, frozen: bool, eq: bool = True) -> Callable[[type], type]:
        assert frozen
        return lambda record: _declare(record, eq)

    def replace(record: Any, /, **changes: Any) -> Any:
        return type(record)(**{name: getattr(record, name) for name in record._declared} | changes)
