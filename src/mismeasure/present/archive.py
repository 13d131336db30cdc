"""The file of a saved result: a zip archive of JSON, numbers and images. docs/saved.md describes it."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec

from mismeasure.errors import InputError, TooLarge
from mismeasure.present.document import Block, Bullets, Code, Grid, Section
from mismeasure.present.files import SAVED, Location, replacing

FORMAT, VERSION = "mismeasure result", 1
INDEX, DRAWS, MODEL = "result.json", "draws.f64", "model.json"
MAX_BYTES, MAX_INDEX_BYTES, MAX_MEMBERS = 500_000_000, 200_000_000, 200


class StoredBlock(msgspec.Struct, omit_defaults=True):
    """A paragraph, a list, some code or a table, by which of the first four fields it has."""

    text: str | None = None
    items: list[str] | None = None
    code: str | None = None
    header: list[str] | None = None
    rows: list[list[str]] = []
    caption: str = ""
    labels: int = 1

    @staticmethod
    def of(block: Block) -> StoredBlock:
        match block:
            case Grid(header, rows, caption, labels):
                return StoredBlock(header=list(header), rows=list(map(list, rows)), caption=caption, labels=labels)
            case Bullets(items):
                return StoredBlock(items=list(items))
            case Code(text):
                return StoredBlock(code=text)
        return StoredBlock(block)

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header or ()) for row in self.rows):
            raise ValueError("a table's rows differ in length")

    @property
    def block(self) -> Block:
        if self.header is not None:
            return Grid(self.header, self.rows, self.caption, self.labels)
        return (
            Bullets(self.items)
            if self.items is not None
            else Code(self.code)
            if self.code is not None
            else self.text or ""
        )


class StoredSection(msgspec.Struct):
    title: str
    blocks: list[StoredBlock]

    @property
    def section(self) -> Section:
        return Section(self.title, [each.block for each in self.blocks])


class StoredFit(msgspec.Struct):
    """The draws have `slots` columns. `keys` are the model's, and `fingerprint` is of the values that were read."""

    slots: int
    level: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    seed: int
    keys: dict[str, Any]
    fingerprint: str
    query_draws: dict[str, list[float]]
    row_plots: list[str]


class Header(msgspec.Struct):
    format: str
    format_version: int


class Index(Header):
    """`plots` gives each kind's caption. `content` is the result's JSON, and `records` its data frame.

    `members_sha256` ties the draws, the model and the plots to each other and to this index.
    """

    command: str
    origin: str
    options: dict[str, Any]
    model: str
    answered: bool
    passes_checks: bool
    content: dict[str, Any]
    records: list[dict[str, Any]]
    sections: list[StoredSection]
    methods: list[StoredBlock]
    table: StoredBlock | None
    plots: dict[str, str]
    fit: StoredFit | None = None
    members_sha256: str = ""


def write_archive(path: Location, index: Index, members: Mapping[str, bytes], inputs: Iterable[object]) -> None:
    index = msgspec.structs.replace(index, members_sha256=_digest(index, members))
    everything = {INDEX: msgspec.json.encode(index), **members}
    _check_sizes(path, {name: len(content) for name, content in everything.items()})
    with replacing(path, inputs, SAVED) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in everything.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read_archive(path: Location) -> tuple[Index, dict[str, bytes]]:
    """Sizes are checked before anything is unpacked, and no member is read beyond its stated size."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes(path, {info.filename: info.file_size for info in archive.infolist()})
            members = {}
            for info in archive.infolist():
                with archive.open(info) as stream:
                    members[info.filename] = stream.read(info.file_size + 1)
        header = msgspec.json.decode(members[INDEX], type=Header)
        if header.format != FORMAT:
            raise ValueError("it is another program's")
        if header.format_version > VERSION:
            raise InputError(
                f"{path}: this was saved by a later mismeasure, in version {header.format_version} of the format. This "
                f"one reads up to {VERSION}. Upgrade it."
            )
        index = msgspec.json.decode(members.pop(INDEX), type=Index)
        if index.members_sha256 != _digest(index, members):
            raise ValueError("its parts were changed after it was saved")
        return index, members
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: the saved result cannot be opened ({error.strerror}). Check the path.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        msgspec.MsgspecError,
        LookupError,
        ValueError,
        OSError,
        EOFError,
        RuntimeError,
    ) as error:
        raise damaged(path, error) from None


def damaged(path: Location, cause: Exception) -> InputError:
    return InputError(f"{path}: this is no saved result, or it is damaged ({str(cause)[:100]}). Save the result again.")


def _digest(index: Index, members: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256(str(index.fit.slots if index.fit else 0).encode())
    for name in sorted(members):
        digest.update(members[name])
    return digest.hexdigest()


def _check_sizes(path: Location, sizes: Mapping[str, int]) -> None:
    texts = sum(size for name, size in sizes.items() if name != DRAWS)
    if sum(sizes.values()) > MAX_BYTES or texts > MAX_INDEX_BYTES or len(sizes) > MAX_MEMBERS:
        raise TooLarge(
            f"{path}: it would unpack to {sum(sizes.values()) / 1e6:,.0f} MB in {len(sizes):,} parts, and a saved "
            f"result has at most {MAX_BYTES / 1e6:.0f} MB, of which {MAX_INDEX_BYTES / 1e6:.0f} beside its draws. "
            "Check the file."
        )
