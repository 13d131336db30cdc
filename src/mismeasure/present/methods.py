"""A paragraph of methods for a paper, written from the model, with the references to cite."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mismeasure.present.document import Block, Bullets, percent
from mismeasure.version import __version__

if TYPE_CHECKING:
    from mismeasure.bayes.fitting import Fit
    from mismeasure.bounding.posing.problem import Problem

REFERENCES = {
    "Angelopoulos, Duchi and Zrnic, 2023": "PPI++: efficient prediction-powered inference. arXiv:2311.01453.",
    "Bell and McCaffrey, 2002": (
        "Bias reduction in standard errors for linear regression with multi-stage samples. Survey Methodology "
        "28, 169-181."
    ),
    "Carroll, Ruppert, Stefanski and Crainiceanu, 2006": (
        "Measurement Error in Nonlinear Models, second edition. Chapman and Hall."
    ),
    "Cox, 1972": "Regression models and life-tables. Journal of the Royal Statistical Society B 34, 187-220.",
    "Dawid and Skene, 1979": (
        "Maximum likelihood estimation of observer error-rates using the EM algorithm. Applied Statistics 28, 20-28."
    ),
    "Finkelstein, Adams, Saria and Shpitser, 2021": (
        "Partial identifiability in discrete data with measurement error. Uncertainty in Artificial Intelligence."
    ),
    "Hoffman and Gelman, 2014": "The No-U-Turn sampler. Journal of Machine Learning Research 15, 1593-1623.",
    "Ji, Lei and Spector, 2023": (
        "Model-agnostic covariate-assisted inference on partially identified causal effects. arXiv:2310.08115."
    ),
    "Lash, Fox and Fink, 2009": "Applying Quantitative Bias Analysis to Epidemiologic Data. Springer.",
    "Robins, Rotnitzky and Zhao, 1994": (
        "Estimation of regression coefficients when some regressors are not always observed. Journal of the American "
        "Statistical Association 89, 846-866."
    ),
    "Royle, 2004": (
        "N-mixture models for estimating population size from spatially replicated counts. Biometrics 60, 108-115."
    ),
    "Vehtari, Gelman and Gabry, 2017": (
        "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC. Statistics and "
        "Computing 27, 1413-1432."
    ),
    "Vehtari, Gelman, Simpson, Carpenter and Buerkner, 2021": (
        "Rank-normalization, folding, and localization. Bayesian Analysis 16, 667-718."
    ),
    "Williams and Savitsky, 2021": (
        "Uncertainty estimation for pseudo-Bayesian inference under complex sampling. International "
        "Statistical Review 89, 72-107."
    ),
}


def cite(first_author: str) -> str:
    """The start of a reference's authors, as the text cites it."""
    return f"({next(key for key in REFERENCES if key.startswith(first_author))})"


def methods_blocks(sentences: list[str]) -> list[Block]:
    if not sentences:
        return []
    text = " ".join([*sentences, f"The analysis used mismeasure {__version__}."])
    cited = [f"{key}. {work}" for key, work in REFERENCES.items() if f"({key})" in text]
    return [text, *[Bullets(cited)] * bool(cited)]


def bounds_methods(problem: Problem, assumed: list[str]) -> Iterator[str]:
    yield (
        "We found the least and the greatest value of each quantity among all distributions that agree with the data "
        f"and with these assumptions {cite('Finkelstein')}."
    )
    yield from assumed
    if problem.keys.covariates:
        yield f"Given the covariates, the ends were estimated by cross-fitted duals {cite('Ji')}."
    if level := problem.keys.level:
        clusters = f", and for clustering {cite('Bell')}" * bool(problem.keys.cluster)
        yield f"The {percent(level)} confidence intervals allow for sampling error{clusters}."


def fit_methods(fit: Fit, assumed: list[str]) -> Iterator[str]:
    design, table = fit.model.design, fit.model.table
    lines, kind = design.spec.lines, f"measurement-error model {cite('Carroll')}" if fit.model.latents else "model"
    yield f"We fitted a Bayesian {kind} to {table.weights.sum():,.0f} observations, under these assumptions."
    yield from assumed
    if any(node.family.name == "cox" for node in design.nodes.values()):
        yield f"The proportional hazards model {cite('Cox')} was fitted by its full likelihood."
    if any(line.counted in design.spec.latent for line in lines):
        yield f"The true counts were summed out {cite('Royle')}."
    if table.survey:
        yield f"The weighted posterior was rescaled to the design-based covariance {cite('Williams')}."
    stated = dict.fromkeys(f"{p.name} ~ {p.prior}" for p in design.estimated if p.source != "default")
    if stated:
        yield f"The stated priors were {'; '.join(list(stated)[:12])}{' and others' * (len(stated) > 12)}."
    if any(parameter.source == "default" for parameter in design.estimated):
        yield f"{'The other priors' if stated else 'The priors'} were weakly informative, and scaled to the data."
    if any(parameter.held for parameter in design.parameters):
        yield f"This is a probabilistic bias analysis {cite('Lash')}."
    method = fit.posterior.method.replace("NUTS", f"the No-U-Turn sampler {cite('Hoffman')}")
    yield f"The posterior was drawn by {method}."
    if rows := fit.parameters.values():
        yield (
            f"Over {fit.values.shape[0]} chains, R-hat was at most {max(row['r_hat'] for row in rows):.2f} and the "
            f"effective sample size at least {min(row['ess'] for row in rows):,.0f} {cite('Vehtari, Gelman, Simpson')}."
        )
    yield f"We report central {percent(fit.sampling.level)} posterior intervals."
