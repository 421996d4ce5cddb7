"""The rule that checks a C array's declared length against the model in it."""

from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("array-length")
def array_length(target: Target) -> Outcome:
    """Reports a length constant that differs from the C array which holds the model.

    ## Why
    Firmware copies, verifies or flashes as many bytes as the constant says. After a new array is pasted over the old
    one, a stale constant cuts the model short or reads past its end.

    ## Fix
    Generate the array and its length together, or use `sizeof`. It looks at the number in the brackets, and at
    constants and macros named like `NAME_len`, `NAME_length` or `NAME_size`, in the file and in the header beside it.
    The subject is the constant.

    ```yaml
    rules:
      array-length: error
    ```
    """
    size = target.model.file_bytes
    for name, length in target.model.stated_lengths.items():
        if length != size:
            yield Problem(f"{name} says {length:,} bytes, but the array has {size:,}", name, actual=length, limit=size)
