"""From what a user wants to know, and knows about the error, to a job."""

from dataclasses import dataclass

GOALS = {
    "share": "How common something is, by an imperfect test",
    "table": "Whether an exposure goes with an outcome (2 by 2)",
    "regression": "The effect of a predictor that is measured with error",
    "mean": "An average score, or which group scores higher",
    "raters": "What several raters saw, and how good each is",
    "plan": "How many more rows to check by hand",
    "model": "Something else: I will write or edit a model",
}
KNOWLEDGE = {
    "rates": "Its sensitivity and specificity",
    "sd": "How large it is (its standard deviation)",
    "repeats": "Some or all units were measured more than once",
    "truth": "The true value, for some of my rows",
    "study": "I have a separate validation study",
    "limit": "Only that it is wrong in at most some share",
    "nothing": "Nothing: the raters' agreement must show it",
}
RATES = ("sensitivity", "specificity")
MODELLED = ("regression", "limited_error", "model")


@dataclass(frozen=True, slots=True)
class Route:
    """`job` is a command, or a form that drafts a model. `fields` are asked first, and the rest are folded away."""

    job: str
    why: str
    fields: tuple[str, ...] = ()


LIMITS = Route("limited_error", "Bounds give every answer that your limit leaves possible, and assume nothing else.")
MODEL = Route("model", "Write or edit the model below. An example from the first step is a good start.")
ROUTES = {
    "share": {
        "rates": Route("prevalence", "The known rates correct the observed share.", ("test", *RATES, "count")),
        "truth": Route("prevalence", "The checked rows show how the test errs.", ("test", "truth", "count")),
        "study": Route(
            "prevalence",
            "The other study shows how the test errs. Drop both files in the first step.",
            ("test", "validation", "truth", "count"),
        ),
        "limit": LIMITS,
    },
    "table": {
        "rates": Route(
            "table",
            "The known rates correct the odds ratio.",
            ("exposure", "outcome", "misclassified", *RATES, "count", "cohort"),
        ),
        "truth": Route(
            "table",
            "The checked rows show how the table errs.",
            ("exposure", "outcome", "misclassified", "truth", "count", "cohort"),
        ),
        "limit": Route(
            "limited_error",
            "Bounds give every difference between the groups that your limit leaves possible. The report is the "
            "column that has the errors, and the group is the other one.",
            ("group",),
        ),
    },
    "regression": {
        "repeats": Route("regression", "The spread of the readings shows their error.", ("binary",)),
        "sd": Route("regression", "A model with that much error gives the corrected effect.", ("sd",)),
        "rates": Route("regression", "A model with those rates gives the corrected effect.", RATES),
        "truth": Route(
            "regression",
            "This needs no model of the error, if the checked rows were chosen at random.",
            ("truth",),
        ),
        "study": Route(
            "regression",
            "The other study shows how the readings err. Drop both files in the first step.",
            ("validation", "truth_name", "binary"),
        ),
    },
    "mean": {
        "truth": Route("mean", "The checked rows correct the judge, whatever its errors.", ("test", "truth", "by")),
        "limit": LIMITS,
    },
    "raters": {
        "nothing": Route("raters", "Give one row for each rating.", ("item", "rater", "rating")),
        "truth": Route("raters", "Gold items settle which class is which.", ("item", "rater", "rating", "truth")),
    },
    "plan": {"truth": Route("plan", "The rows checked so far are a pilot.", ("test", "truth", "width"))},
    "model": {},
}


def route_for(goal: str, knowledge: str | None) -> Route:
    routes = ROUTES[goal]
    return routes.get(knowledge or "") or next(iter(routes.values()), MODEL)
