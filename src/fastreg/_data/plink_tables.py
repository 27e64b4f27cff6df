"""The two text files beside a .bed file: .fam lists its samples, and .bim its variants."""

import codecs
import io
import re
from pathlib import Path
from statistics import mode

import numpy as np

from fastreg._data.variants import Variants

BIM_LINE = np.dtype(
    [
        ("chromosomes", object),
        ("ids", object),
        ("centimorgans", "U1"),  # This field is never used, so it is cut short.
        ("positions", float),
        ("counted_alleles", object),
        ("other_alleles", object),
    ]
)
# A header's first field matches this.
BIM_HEADER = re.compile(r"chr|chrom|chromosome|V1", re.IGNORECASE)
# Any field of a header may match this.
FAM_HEADER = re.compile(rb'"?(iid|sex|gender|V5)"?', re.IGNORECASE)
FAM_WIDTH = 6
ID_FIELD = 1
SEX_FIELD = 4
SEX_CODE = re.compile(rb'"?(-?[\d.]+|[a-z?]?|male|female|unknown|na|nan|none)"?', re.IGNORECASE)


def count_samples(path: Path) -> int:
    """Count the samples of a .fam file. Their names are never used, so lines are read as bytes."""
    lines = _read_bytes(path).splitlines()
    records = [(number, _fam_fields(line)) for number, line in enumerate(lines, 1) if line.strip()]
    records = [(number, fields) for number, fields in records if not _is_fam_comment(fields)]
    if records and _is_fam_header(records[0][1]):
        del records[0]
    if not records:
        raise ValueError(f"{path} is empty.")

    # PLINK's options --no-fid, --no-parents and the like allow files with fewer fields.
    fewest = min(max(mode(len(fields) for _, fields in records), 2), FAM_WIDTH)
    for at, (number, fields) in enumerate(records):
        is_title = at == 0 and len(fields) >= FAM_WIDTH and not _has_sex_code(fields)
        if len(fields) < fewest or not fields[ID_FIELD] or is_title:
            raise ValueError(
                f"{path} is not a PLINK .fam file: line {number} is not a sample, with family, ID, "
                "father, mother, sex and phenotype between spaces or tabs. If it is a title or a "
                "note, remove it or start it with '# '."
            )
    return len(records)


def _read_bytes(path: Path) -> bytes:
    """Read a file with no byte order mark. UTF-16, which PowerShell writes, becomes UTF-8."""
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _fam_fields(line: bytes) -> list[bytes]:
    """Split a line of a .fam file. Between tabs, a field may hold spaces or be empty."""
    fields = line.split(b"\t")
    return [field.strip() for field in fields] if len(fields) >= FAM_WIDTH else line.split()


def _has_sex_code(fields: list[bytes]) -> bool:
    return len(fields) > SEX_FIELD and SEX_CODE.fullmatch(fields[SEX_FIELD]) is not None


def _is_fam_comment(fields: list[bytes]) -> bool:
    """A family may be called "#1", so a line that is a sample in every other way is one."""
    if not fields[0].startswith(b"#"):
        return False
    return fields[0] == b"#" or len(fields) != FAM_WIDTH or not _has_sex_code(fields)


def _is_fam_header(fields: list[bytes]) -> bool:
    return not _has_sex_code(fields) and any(map(FAM_HEADER.fullmatch, fields))


def read_variants(path: Path) -> Variants:
    """Return the variants of a .bim file."""
    try:  # The wrapper makes every kind of line end a "\n".
        text = io.TextIOWrapper(io.BytesIO(_read_bytes(path)), "utf-8").read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not a PLINK .bim file in UTF-8: {error}") from error
    table = _read_regular_lines(text)
    if table is None:
        table = _read_line_by_line(text, path)
    if not len(table):
        raise ValueError(f"{path} is empty.")
    return Variants(*(table[field].copy() for field in Variants._fields))


def _read_regular_lines(text: str) -> np.ndarray | None:
    """Return the table, if each line is six words. That is several times quicker than a loop."""
    if "#" in text or '"' in text or not text.strip():
        return None
    try:
        return np.loadtxt(text.split("\n"), BIM_LINE, comments=None, ndmin=1)
    except ValueError:
        return None


def _read_line_by_line(text: str, path: Path) -> np.ndarray:
    records: list[tuple[object, ...]] = []
    for number, line in enumerate(text.split("\n"), 1):
        fields = _bim_fields(line)
        if not fields or fields[0].startswith("#"):
            continue
        if not records and BIM_HEADER.fullmatch(fields[0]):
            continue
        try:
            chromosome, name, centimorgans, position, counted, other = fields
            records.append((chromosome, name, centimorgans, float(position), counted, other))
        except ValueError:
            raise ValueError(
                f"{path} is not a PLINK .bim file: line {number} is {line.strip()[:80]!r}, and "
                "should be chromosome, ID, centimorgans, position and two alleles. They need tabs "
                "between them if an ID is empty or has spaces."
            ) from None
    return np.array(records, BIM_LINE)


def _bim_fields(line: str) -> list[str]:
    """Split a line of a .bim file.

    Between tabs, an ID may hold spaces or be empty. R quotes text.
    """
    fields = line.strip().split("\t")
    if len(fields) != len(BIM_LINE.names or ()):
        fields = line.split()
    return [_unquoted(field.strip()) for field in fields]


def _unquoted(field: str) -> str:
    return field[1:-1] if field.startswith('"') and field.endswith('"') else field
