"""Which of the names in a pickle only rebuild data or objects, and which run something."""

import re
import sys

from modelgate.core.model import PickleContents

# Stands for the name of a function that the pickle works out as it loads.
COMPUTED = "a computed function"

# What Python's own pickler writes for the types of its standard library.
_STANDARD = (
    r"builtins\.(set|frozenset|dict|list|tuple|bytes|bytearray|int|float|complex|bool|str|slice|range|object|type"
    r"|property|classmethod|staticmethod|getattr|\w+(Error|Exception|Warning))"
    r"|collections\.([A-Z]\w+|defaultdict|deque)|(datetime|decimal|fractions|enum|array|ipaddress)\.\w+"
    r"|zoneinfo\.ZoneInfo(\._unpickle)?|weakref\.Weak\w+|pathlib\.(_local\.)?\w*Path"
    r"|uuid\.(Safe)?UUID|re\.(_compile|RegexFlag)|argparse\.Namespace"
    r"|types\.(SimpleNamespace|MappingProxyType|MethodType)"
    r"|copyreg\.(_reconstructor|__newobj__|__newobj_ex__)|_codecs\.encode|typing\.[A-Z]\w*"
    r"|_?operator\.(getitem|\w+getter)"
    r"|functools\.partial|itertools\.(count|cycle|repeat)|_?random\.Random|logging\.getLogger"
    r"|inspect\.(Signature|Parameter|_ParameterKind)"
    r"|time\.struct_time|os\._?(make_)?stat(vfs)?_result"
    r"|urllib\.parse\.\w+Result|_?io\.(Bytes|String)IO|http\.HTTPStatus"
)
# The last part of a name, for the conventions by which other packages name their rebuilders.
_CONVENTIONAL = r"_*(pyx_)?(\w+_)?(rebuild|reconstruct|unpickle)\w*|__\w+_ctor|_(new|restore)_\w+|newObj"
_OTHER_REBUILDERS = (
    r"numpy\.(dtype|ndarray|matrix|recarray|poly1d|ma\.core\._mareconstruct)"
    r"|numpy\._?core\.(multiarray\.scalar|numeric\._frombuffer)"
    r"|torch\.(device|serialization\._get_layout|storage\._load_from_bytes|jit\._pickle\.\w+)"
    r"|pandas\.core\.internals\.blocks\.new_block|pandas\._libs\.tslibs\.\w+\._\w+"
    r"|pyarrow\.lib\.(py_buffer|type_for_alias|chunked_array|schema|field|list_|large_list|struct|timestamp|dictionary)"
    r"|pytz\._(p|UTC)|dateutil\.\w+\.(tz\w+|relativedelta)|regex\._regex\.compile|ml_dtypes\.\w+"
    r"|(tf_)?keras\.[\w.]+\.deserialize_model_from_bytecode|tensorflow\.[\w.]+\.(as_dtype|convert_to_tensor)"
)
# These put functions and classes together from their code, which runs when the model is used.
_CODE_REBUILDERS = (
    r"([\w.]+\.)?cloudpickle(_fast)?\.((dynamic_)?subimport|_(make|fill|get|builtin|function|class|rehydrate|lookup)_\w+)"
    r"|dill\._dill\.(_create_(?!filehandle)\w+|_load_type|_import_module|_get_attr)"
    r"|torch\.fx\.graph_module\.reduce_\w+"
)
# A mere reference to one of these is enough: many an object can be made to call what it is given.
_SYSTEM = (
    r"(os|posix|nt|sys|subprocess|commands|runpy|shutil|socket|pty|ctypes|importlib|marshal|_?pickle|code|pdb"
    r"|bdb|timeit|webbrowser|multiprocessing|asyncio|pydoc|pkgutil|urllib\.request|http\.client)\..*"
    r"|builtins\.(eval|exec|execfile|compile|open|__import__|breakpoint|globals)"
    r"|.*\.__(globals|builtins|subclasses)__\b.*"
)
_OF_DATA = r"(builtins|collections|_codecs|datetime|numpy|pandas|scipy\.sparse|joblib\.numpy_pickle)\."


def runs_code(contents: PickleContents) -> list[str]:
    """Returns the globals in a pickle that would run code on loading, and not just rebuild data or objects."""
    # dill fills the classes that it rebuilds in this way.
    excused = {"builtins.setattr"} if any(map(holds_code, contents.names)) else set()
    return [
        name
        for name in contents.names
        if name not in excused
        and not re.fullmatch(_STANDARD, name)
        and (re.fullmatch(_SYSTEM, name) or (name in contents.called and not _is_rebuilder(name)))
    ]


def holds_only_data(contents: PickleContents) -> bool:
    """Says whether a whole pickle has nothing but arrays, tables and Python's own containers."""
    return not contents.unread and not runs_code(contents) and all(re.match(_OF_DATA, name) for name in contents.names)


def holds_code(name: str) -> bool:
    """Says whether a name rebuilds a function or a class from code that the pickle holds."""
    return re.fullmatch(_CODE_REBUILDERS, name) is not None


def _is_rebuilder(name: str) -> bool:
    """Says whether a name in a pickle only rebuilds data or an object. A capitalised name is taken for a class."""
    if name.partition(".")[0] in sys.stdlib_module_names:
        return False
    last = name.rpartition(".")[2]
    # statsmodels puts a letter for the precision before its classes, as in `dKalmanFilter`.
    is_class = re.match(r"_*[sdcz]?[A-Z]", last) is not None
    return is_class or bool(
        re.fullmatch(_CONVENTIONAL, last) or re.fullmatch(_OTHER_REBUILDERS, name) or holds_code(name)
    )
