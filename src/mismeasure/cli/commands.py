"""The commands that take a model file."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import mismeasure
from mismeasure.cli import jobs
from mismeasure.cli.options import OUTPUT, READING, RUNNING, Data, Output, Reading, Running, Whole
from mismeasure.errors import InputError

app = App(
    name="mismeasure",
    help="What misreported, misclassified and noisy data still support.",
    version=mismeasure.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)
Model = Annotated[Path, Parameter(help="The model file, in TOML.")]
OPTIONS_ONLY = ("executor", "worth", "subsets", "vary", "threshold", "naive", "seed", "rows", "truth", "out")


def model_keys(model: Path, reading: Reading) -> dict[str, Any]:
    keys = mismeasure.read_model(model)
    for key in OPTIONS_ONLY:
        if key in keys:
            raise InputError(f"{model}: {key!r} is an option of the command, not a key of the model. Remove it.")
    return keys | reading.keys()


@app.command(sort_key=1)
def bounds(
    model: Model,
    data: Data,
    /,
    *,
    worth: bool = False,
    output: Output = OUTPUT,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> int:
    """What the data and the stated assumptions imply, at most.

    Parameters
    ----------
    worth
        Also show the bounds with each assumption left out.
    """
    output.check(model, data)
    with running.executor() as executor:
        return output.deliver(mismeasure.bounds(data, worth=worth, executor=executor, **model_keys(model, reading)))


@app.command(sort_key=2)
def ladder(
    model: Model,
    data: Data,
    /,
    *,
    subsets: bool = False,
    output: Output = OUTPUT,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> int:
    """The bounds as each assumption is added.

    Parameters
    ----------
    subsets
        Try every subset of the assumptions.
    """
    output.check(model, data)
    with running.executor() as executor:
        return output.deliver(mismeasure.ladder(data, subsets=subsets, executor=executor, **model_keys(model, reading)))


@app.command(sort_key=3)
def fit(
    model: Model,
    data: Data,
    /,
    *,
    naive: bool = False,
    latent: Path | None = None,
    seed: Whole = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """The posterior of a measurement-error model.

    Parameters
    ----------
    naive
        Show the fit that ignores error beside it.
    latent
        A CSV file for each unit's true values.
    seed
        The seed of the sampler.
    """
    output.check(model, data, table=latent)
    result = mismeasure.fit(data, naive=naive, seed=seed, **model_keys(model, reading))
    if latent:
        result.write_latents(latent)
    return output.deliver(result)


@app.command(sort_key=5)
def simulate(
    model: Model,
    data: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    out: Path,
    rows: Whole | None = None,
    truth: bool = False,
    seed: Whole = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> int:
    """Run a fit model forward, and write the data.

    Parameters
    ----------
    data
        A file with the columns that have no line.
    out
        The CSV file to write.
    rows
        The number of rows.
    truth
        Add each latent, as NAME.true.
    seed
        The seed of the draws.
    """
    output.check(model, data, table=out)
    return output.deliver(
        mismeasure.simulate(data, rows=rows, out=out, truth=truth, seed=seed, **model_keys(model, reading))
    )


@app.command(sort_key=4)
def sweep(
    model: Model,
    data: Data,
    /,
    *,
    vary: list[str],
    threshold: float = 0.0,
    seed: Whole = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> int:
    """The answer as a constant varies, and the point at which the conclusion fails.

    Parameters
    ----------
    vary
        A constant and its values: eps=0:0.5, eps=0:0.5:51 or eps=0,0.1,0.3. Give it twice for a grid.
    threshold
        The value that the first query is compared with.
    seed
        The seed of the sampler, for a fit.
    """
    output.check(model, data)
    with running.executor() as executor:
        keys = model_keys(model, reading)
        return output.deliver(
            mismeasure.sweep(data, vary=vary, threshold=threshold, seed=seed, executor=executor, **keys)
        )


@app.command(sort_key=9)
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


app.command(jobs.prevalence, sort_key=6)
app.command(jobs.table, sort_key=7)
app.command(jobs.raters, sort_key=8)
