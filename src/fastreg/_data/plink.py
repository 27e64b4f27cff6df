"""`read_bed`: PLINK 1 genotypes."""

import mmap
import os
import weakref
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np

from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.plink_tables import count_samples, read_variants
from fastreg._design.storage.coded import GenotypeStorage
from fastreg._types import Indices

MAGIC = b"\x6c\x1b"
# One of these bytes ends the header. PLINK 2's .pgen files have the same magic, and other bytes.
SAMPLE_MAJOR = b"\x00"
VARIANT_MAJOR = b"\x01"
HEADER_SIZE = 3
CHECKED_VARIANTS = 1000  # The padding of this many variants is examined when a file is opened.
# Making or opening a pickle reads up to this many bytes of calls, in a few milliseconds.
LARGEST_CHECKSUMMED = 2**24


def read_bed(path: str | os.PathLike[str]) -> LazyMatrix:
    """Open a PLINK 1 .bed file as a matrix of samples by variants, without reading it into memory.

    A value is the count of the first allele in the .bim file. A missing call takes the mean of its
    variant over the whole file, or 0 if all are missing. Variant names become feature names.

    A model remembers the variants, their counted alleles and those means. So it predicts from a
    file that lists variants or alleles in another order, and fills missing calls as in training.

    Parameters
    ----------
    path : str or path
        The .bed file. The .bim and .fam files of the same name must lie beside it. If the .bed
        file is written to while the matrix is in use, the next use raises a ValueError. On Windows
        it cannot be replaced or deleted until every matrix that was made from it is gone.

    Returns
    -------
    LazyMatrix
        Its rows are in the order of the .fam file. A pickle of it holds the path, and refuses to
        open if the genotypes have changed.

    Examples
    --------
    >>> from fastreg import LassoCV, read_bed
    >>> model = LassoCV(eps="auto").fit(read_bed("cohort.bed"), heights)  # doctest: +SKIP
    """
    file = _BedFile(Path(path).absolute())
    return BedMatrix(file, GenotypeStorage(file.calls, file.n_samples, file.require_unchanged))


read_bed.__module__ = "fastreg"


class _BedFile:
    """An open .bed file, with what its .fam and .bim files say of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            _check_header(path, file.read(HEADER_SIZE))
            self._opened = os.fstat(file.fileno())
            self.n_samples = count_samples(path.with_suffix(".fam"))
            self.variants = read_variants(path.with_suffix(".bim"))
            self.calls = self._map_calls(file.fileno())
            # A refused file must not stay open: Windows would not let the user replace it.
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def __deepcopy__(self, memo: object) -> "_BedFile":
        """A copy of a few columns holds on to this file, and must not read the whole of it."""
        return self

    def require_unchanged(self) -> None:
        """Reading a mapped page that the file no longer has would kill the process."""
        now = os.fstat(self._descriptor)
        if (now.st_size, now.st_mtime_ns) != (self._opened.st_size, self._opened.st_mtime_ns):
            raise ValueError(f"{self.path} has changed since it was opened. Call read_bed again.")

    @cached_property
    def fingerprint(self) -> tuple[int, ...]:
        """The sizes and a checksum, which tell these genotypes from others.

        Only a sample of a large file is checksummed, so its time of modification is included.
        """
        self.require_unchanged()
        step = -(-self.calls.size // LARGEST_CHECKSUMMED)
        checksum = zlib.crc32(np.ascontiguousarray(self.calls[::step]))
        for texts in self.variants.ids, self.variants.counted_alleles:
            checksum = zlib.crc32("\n".join(texts).encode(), checksum)
        modified = self._opened.st_mtime_ns if step > 1 else 0
        return self.n_samples, len(self.calls), checksum, modified

    def _map_calls(self, descriptor: int) -> np.ndarray:
        """Return a row of bytes for each variant."""
        n_samples = self.n_samples
        n_variants = len(self.variants.ids)
        size = self._opened.st_size
        width = (n_samples + 3) // 4
        expected = HEADER_SIZE + n_variants * width
        if size != expected:
            cause = "is truncated, or they" if size < expected else "is too long, so they"
            raise ValueError(
                f"{self.path} has {size:,} bytes, but the {n_samples:,} samples of its .fam file "
                f"and the {n_variants:,} variants of its .bim file need {expected:,}. It {cause} "
                "do not match it."
            )
        mapped = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ)
        # A byte holds four calls, so the size cannot show a .fam file that is a few lines short.
        if _has_calls_in_padding(mapped, width, n_samples):
            mapped.close()
            raise ValueError(
                f"{self.path} seems to hold another number of samples than the {n_samples:,} "
                "samples of its .fam file, so they do not match."
            )
        return np.frombuffer(mapped, np.uint8, offset=HEADER_SIZE).reshape(n_variants, width)


class BedMatrix(LazyMatrix):
    """Some or all of the samples of a .bed file."""

    def __init__(self, file: _BedFile, genotypes: GenotypeStorage) -> None:
        super().__init__(genotypes, file.variants.ids)
        self._file = file
        self.genotypes = genotypes
        self.variants = file.variants

    def _with_rows(self, rows: Indices) -> LazyMatrix:
        return BedMatrix(self._file, self.genotypes.take_rows(rows))

    def __reduce__(self) -> tuple[object, ...]:
        return _reopened, (self._file.path, self.genotypes.picked, self._file.fingerprint)


def _reopened(
    path: Path, rows: Indices | None, fingerprint: tuple[int, ...] | None = None
) -> LazyMatrix:
    """Return the matrix of a pickle. Those of release 0.2.0 have no fingerprint."""
    matrix = read_bed(path)
    assert isinstance(matrix, BedMatrix)
    if fingerprint is not None and fingerprint != matrix._file.fingerprint:
        raise ValueError(
            f"{path} or its .bim file has changed since this matrix was pickled. To use the files "
            "as they are now, call read_bed."
        )
    return matrix if rows is None else matrix[rows]


def _check_header(path: Path, header: bytes) -> None:
    if len(header) < HEADER_SIZE or not header.startswith(MAGIC):
        raise ValueError(f"{path} is not a PLINK 1 .bed file: it lacks the header of one.")
    if header.endswith(SAMPLE_MAJOR):
        raise ValueError(f"{path} is sample-major. Rewrite it with `plink --make-bed`.")
    if not header.endswith(VARIANT_MAJOR):
        raise ValueError(
            f"{path} is not a PLINK 1 .bed file, and may be a PLINK 2 .pgen file. Convert it with "
            "`plink2 --make-bed`."
        )


def _has_calls_in_padding(mapped: mmap.mmap, width: int, n_samples: int) -> bool:
    """Whether the variants differ in their padding, which a writer fills with one value."""
    n_last_calls = n_samples % 4
    if not n_last_calls:
        return False
    last_bytes = mapped[HEADER_SIZE + width - 1 : HEADER_SIZE + width * CHECKED_VARIANTS : width]
    return len({byte >> 2 * n_last_calls for byte in last_bytes}) > 1
