"""Ids travel through the stages as text, and get their type back when they are published."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa


def is_id_type(kind: pa.DataType) -> bool:
    whole_decimal = pa.types.is_decimal(kind) and kind.scale == 0
    return bool(pa.types.is_integer(kind) or whole_decimal or kind == pa.string())


def common_id_type(kinds: Iterable[pa.DataType]) -> str:
    """The name of the type that holds the ids of all these columns."""
    distinct = set(kinds)
    if not distinct or pa.string() in distinct:
        return "string"
    if decimals := [kind.precision for kind in distinct if pa.types.is_decimal(kind)]:
        return f"decimal({max(decimals) if len(distinct) == 1 else max(20, *decimals)},0)"
    signed = max((kind.bit_width for kind in distinct if pa.types.is_signed_integer(kind)), default=0)
    unsigned = max((kind.bit_width for kind in distinct if pa.types.is_unsigned_integer(kind)), default=0)
    if not signed:
        return f"uint{unsigned}"
    return "decimal(20,0)" if unsigned == 64 else f"int{max(signed, 2 * unsigned)}"


def typed_ids(text: pa.Array, type_name: str) -> pa.Array:
    """`text` as the named type, or unchanged if any id would not survive that, as a partition value `007` would not."""
    precision = type_name.removeprefix("decimal(").removesuffix(",0)")
    kind = pa.decimal128(int(precision), 0) if precision.isdigit() else pa.type_for_alias(type_name)
    with suppress(pa.ArrowInvalid):
        typed = text.cast(kind)
        if typed.cast(text.type).equals(text):
            return typed
    return text
