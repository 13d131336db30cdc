"""The command line, made from the requests."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import mismeasure
from mismeasure.api.request import Field, fields_of, options_of, request_of
from mismeasure.bayes.keys import FitKeys
from mismeasure.cli.options import OUTPUT, RUNNING, Output, Running, Whole
from mismeasure.errors import InputError
from mismeasure.keys import Doc, Reading
from mismeasure.keys import Whole as WholeKey
from mismeasure.present.files import TABLES

WITH_MODEL, JOBS = (
    ("bounds", "ladder", "fit", "debias", "sweep", "simulate"),
    ("mean", "prevalence", "table", "raters", "plan"),
)
WITH_FILES = {"predict": "saved", "compare": "models"}
"""The field that the files before the data fill."""
KEY_FLAGS = {"validation": ("fit", "sweep"), "confidence": ("bounds", "ladder", "fit", "debias", "sweep")}
"""The keys that are flags too, for these commands."""
OWN_FILES = {
    "fit": ("latent", "A CSV file for each unit's true values.", "write_latents", TABLES),
    "raters": ("latent", "A CSV file for each item's class probabilities.", "write_items", TABLES),
    "bounds": ("latex", "A .tex file for the formulas. It implies --symbolic.", "write_latex", (".tex",)),
}
"""A command's own output: its flag, its help, the result's method that writes it, and the endings of its name."""
WHOLE = {int: Whole, int | None: Whole | None, WholeKey | None: Whole | None}
EMPTY = inspect.Parameter.empty


def app_for(arguments: Sequence[str]) -> App:
    """With only the command that the arguments name, if they name one, since building each takes time."""
    app = App(
        name="mismeasure",
        help="What misreported, misclassified and noisy data still support.",
        version=mismeasure.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
    )
    plain: dict[str, Callable[..., int]] = {"show": show, "example": example, "app": page}
    names = [*WITH_MODEL, *JOBS, *WITH_FILES, *plain]
    for place, name in enumerate([name for name in names if name in arguments[:1]] or names):
        app.command(plain.get(name) or _command(name), name=name, sort_key=place)
    return app


def _command(name: str) -> Callable[..., int]:
    request = request_of(name)

    def command(*files: Any, output: Output = OUTPUT, running: Running = RUNNING, **options: Any) -> int:
        flag, _, method, endings = OWN_FILES.get(name, ("", "", "", TABLES))
        own_file = options.pop(flag, None)
        options |= {"symbolic": True} if own_file and flag == "latex" else {}
        with_model = name in WITH_MODEL or (name == "plan" and (options.get("vary") or len(files) > 1))
        *before, data = (*files, None)[:2] if with_model else files or (None,)
        keys = _model_keys(files[0], request) if with_model else {}
        if name in WITH_FILES:
            options[WITH_FILES[name]] = before if name == "compare" else next(iter(before))
        validation = options.get("validation") or keys.get("validation")
        output.check(*before, data, validation, own=(own_file or options.get("out"), endings))
        with running.executor() as executor:
            options |= {"executor": executor}
            result = getattr(mismeasure, name)(
                data, **keys | {k: value for k, value in options.items() if value is not None}
            )
            if own_file:
                getattr(result, method)(own_file)
            return output.deliver(result)

    command.__doc__ = inspect.cleandoc(request.__doc__).partition("\nExamples\n")[0]
    parameters = _parameters(name, request)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameters(name: str, request: Any) -> list[inspect.Parameter]:
    data, options = fields_of(request)[0], options_of(request)
    text = data.doc.text if data.default is None else "A data file, or - for standard input."
    model: tuple[str, Any, Any] = ("model", Annotated[Path, Parameter(help="The model file, in TOML.")], EMPTY)
    files = [model] * (name in WITH_MODEL)
    files.append(("data", Annotated[str | None, Parameter(allow_leading_hyphen=True, help=text)], data.default))
    if name in OWN_FILES:
        options.append(Field(OWN_FILES[name][0], Path | None, None, Doc(OWN_FILES[name][1])))
    if name == "plan":
        first = Annotated[str, Parameter(allow_leading_hyphen=True, help="A pilot's data file, or a model file.")]
        rest = Annotated[str | None, Parameter(help="With a model, a file of any columns that have no line.")]
        files = [("file", first, EMPTY), ("data", rest, None)]
    if name == "predict":
        files.insert(0, ("saved", Annotated[Path, Parameter(help="A saved result of fit or raters.")], EMPTY))
    options += [replace(field, default=None) for field in fields_of(FitKeys) if name in KEY_FLAGS.get(field.name, ())]
    flags = [_flag(field) for field in options if field.name not in ("executor", "keys", *WITH_FILES.values())]
    # These have no default here, so that a model file's own stand unless they are given.
    flags += [_flag(Field(f.name, f.kind | None, None, f.doc), "Reading the data") for f in fields_of(Reading)]
    flags.append(("output", Output, OUTPUT))
    flags += [("running", Running, RUNNING)] * ("executor" in request.__struct_fields__)
    positional: Any = inspect.Parameter.POSITIONAL_ONLY
    if name == "compare":
        positional = inspect.Parameter.VAR_POSITIONAL
        files = [("files", Annotated[str, Parameter(help="Two or more model files, then the data file.")], EMPTY)]
    return [
        inspect.Parameter(key, kind, default=default, annotation=annotation)
        for kind, group in ((positional, files), (inspect.Parameter.KEYWORD_ONLY, flags))
        for key, annotation, default in group
    ]


def _flag(field: Field, group: str = "Options") -> tuple[str, Any, Any]:
    """A flag whose type leaves out None must be given."""
    kind = field.doc.typed_as or WHOLE.get(field.kind, field.kind)
    default = EMPTY if kind is Path else field.default
    return field.name, Annotated[kind, Parameter(help=field.doc.text, group=group)], default


def _model_keys(model: Path, request: Any) -> dict[str, Any]:
    keys = mismeasure.read_model(model)
    for key in (field.name for field in options_of(request)):
        if key in keys and key != "keys" and key not in FitKeys.__struct_fields__:
            raise InputError(f"{model}: {key!r} is an option of the command, not a key of the model. Remove it.")
    return keys


def show(
    saved: Path,
    data: str | None = None,
    /,
    *,
    query: list[str] | None = None,
    validation: str | None = None,
    output: Output = OUTPUT,
) -> int:
    """Print a saved result, or write its plots, its table or its report.

    Parameters
    ----------
    saved
        A file that --save wrote.
    data
        A fit's own data, for the queries and the plots that need the rows.
    query
        A further query of a fit, such as exp(10 * y.x).
    validation
        The fit's validation study, if that is no longer where it was.
    """
    output.check(saved, data, validation)
    result = mismeasure.load(saved, data, validation=validation)
    return output.deliver(result.with_queries(query) if query else result)


def example(name: str | None = None, folder: Path | None = None, /, *, output: Output = OUTPUT) -> int:
    """Write a worked example's model and data, and run it.

    Parameters
    ----------
    name
        The example. Leave it out to list them.
    folder
        Where to write it; by default, a folder of that name.
    """
    if name is None:
        from mismeasure.api.examples import summaries

        print("\n".join(f"{title:<18}{summary}" for title, summary in summaries().items()))
        return 0
    output.check()
    return output.deliver(mismeasure.example(name, folder))


def page(*, port: Whole = 0, no_browser: bool = False) -> int:
    """Open a page in the browser that runs every job, on this machine alone.

    Parameters
    ----------
    port
        The port to listen on. By default it is any free one.
    no_browser
        Only print the page's address.
    """
    if not find_spec("shiny"):
        raise InputError('The page needs Shiny. In the folder of mismeasure, install it with: pip install ".[app]"')
    from mismeasure.app.server import serve

    serve(port, browser=not no_browser)
    return 0
