"""`load`, and the command `show`."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mismeasure.errors import InputError, option

if TYPE_CHECKING:
    from mismeasure.present.archive import Index
    from mismeasure.present.fit import FitResult
    from mismeasure.present.saved import SavedResult


def load(path: str | os.PathLike[str], data: Any = None, *, validation: Any = None) -> SavedResult:
    """Open a saved result. It prints, plots and reports, and a fit also answers `query` and `predict`.

    Parameters
    ----------
    path
        A file that `save` or --save wrote.
    data
        A fit's own data, for what needs the rows. They must be the same, in any format.
    validation
        Its validation study too, if that is no longer where it was.
    """
    from mismeasure.present.archive import read_archive
    from mismeasure.present.saved import SavedResult

    index, members = read_archive(path)
    digest = (
        index.content.get("data_sha256")
        if index.fit is None or index.content.get("data_sha256") != index.fit.fingerprint
        else None
    )
    if data is None:
        return SavedResult(os.fspath(path), index, members, file_sha256=digest)
    keys = _keys_for(Path(path), index, data, validation)

    @cache
    def refitted() -> FitResult:
        from mismeasure.api.fit import fit

        assert index.fit is not None
        return fit(data, seed=index.fit.seed, **keys)

    return SavedResult(os.fspath(path), index, members, refitted, file_sha256=digest)


def _keys_for(path: Path, index: Index, data: Any, validation: Any) -> dict[str, Any]:
    """The model's keys, once the data are known to be the fit's own."""
    from mismeasure.bayes.fitting import read_fit_model
    from mismeasure.bayes.keys import FitKeys
    from mismeasure.keys import checked

    if index.command != "fit" or index.fit is None:
        raise InputError(f"{path}: a result of `{index.command}` is whole without its data. Leave them out.")
    stated = index.fit.keys | ({} if validation is None else {"validation": validation})
    keys = checked(stated, FitKeys)
    if validation is None and isinstance(keys.validation, str) and not Path(keys.validation).exists():
        raise InputError(
            f"{path}: this fit had a validation study, which is not at {keys.validation!r} now. Give it with "
            f"{option('validation')}."
        )
    model = read_fit_model(data, keys)
    if model.fingerprint() != index.fit.fingerprint:
        origins = " and ".join(table.origin for table in (model.table, model.validation_table) if table is not None)
        raise InputError(
            f"{origins}: these are not the data that {path} was fitted to ({index.origin}), since their "
            "hash differs. Give those, with the rows in the same order. For new rows, use `predict`."
        )
    return stated
