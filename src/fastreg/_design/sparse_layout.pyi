from fastreg._types import Floats, Indices

def is_canonical(indices: Indices, starts: Indices, limit: int) -> bool: ...
def count_columns(columns: Indices, counts: Indices) -> None: ...
def scatter_rows(
    values: Floats,
    columns: Indices,
    starts: Indices,
    first: int,
    stop: int,
    cursors: Indices,
    column_values: Floats,
    column_rows: Indices,
) -> None: ...
