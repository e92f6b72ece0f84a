"""What the summary, the plots and the report call a model's outputs, their scale, and the like."""

from hingefit.data.column import label
from hingefit.explain.anova import in_terms
from hingefit.model.model import Model
from hingefit.wording import counted


def output_names(model: Model) -> list[str]:
    """The targets, or the classes that have an output of their own."""
    return [label(c) for c in model.classes[model.link == "logit" :]] if model.classes else list(model.targets)


def scale_name(model: Model, output: int = 0) -> str:
    """What the terms add up to."""
    name = output_names(model)[output]
    if model.classes:
        return f"{'log odds' if model.link == 'logit' else 'log score'}({model.targets[0]} = {name})"
    if model.exposure is not None:
        name += f" / {model.columns[model.exposure].name}"
    return f"log({name})" if model.link == "log" else name


def scale_note(model: Model) -> str:
    """How to read an effect under a link. Empty where effects are in the target's units."""
    return {
        "identity": "",
        "log": "Effects are on the log scale: an effect of b multiplies the prediction by exp(b).",
        "logit": "Effects are in log odds: an effect of b multiplies the odds by exp(b).",
        "softmax": "Effects are in log scores: a class's probability is proportional to exp(score), so only "
        "differences between classes matter.",
    }[model.link]


def target_names(model: Model, most: int = 4) -> str:
    return ", ".join(model.targets) if len(model.targets) <= most else counted(len(model.targets), "target")


def loss_name(loss: str) -> str:
    return {"log_loss": "log", "poisson": "Poisson", "huber": "Huber"}.get(loss, loss) + " loss"


def size(model: Model) -> tuple[int, str]:
    """How many terms count, the constant apart, and in how many columns."""
    terms = sum(bool(term and coef.any()) for term, coef in zip(model.terms, model.coef, strict=True))
    return terms, f"in {len(in_terms(model)):,} of {counted(len(model.columns), 'column')}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
