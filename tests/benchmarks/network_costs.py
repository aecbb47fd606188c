"""What networks and `auto` cost with a biobank's 1,106 features and 1,560 outcomes."""

import numpy as np
from against_peers import PUBLISHED
from bench import UKB, pansurv, simulated


def study_of(name: str, people: int) -> str:
    return f"cohort = {simulated(name, people, UKB)}\n[time]\nscale = age\n"


def deep_network() -> None:
    """The work of full_deepsurv for a tenth of its people, and then its explanation."""
    study = f"{study_of('biobank_50000', 50_000)}[evaluate]\nbootstrap = 1000\n[model.m]\ntype = deepsurv\n"
    study += f"epochs = 20\npatience = 0\n{PUBLISHED['deepsurv']}\n"
    run = pansurv("run", "deep", study)
    print(f"fit and evaluation: {run.seconds:.1f} s, {run.timings['products'] / run.seconds:.0%} in products")
    print(f"explanation with the defaults: {pansurv('explain', 'deep', study, fresh=False).seconds:.1f} s")
    # A dozen people suffice to compare the sampled references with all of them.
    found = [
        pansurv("explain", "deep", f"{study}[explain]\npeople = 12\n{keys}", fresh=False).read(
            "explanations/m.h5", "importance"
        )
        for keys in ("", "references = 64")
    ]
    sampled, exact = (values[np.isfinite(values)] for values in found)
    print(
        f"importances: correlation {np.corrcoef(sampled, exact)[0, 1]:.3f}, ratio {sampled.sum() / exact.sum():.2f}"
    )


def auto_cost() -> None:
    for keys in ("deepsurv\nlinear_path = no", "deepsurv", "auto"):
        run = pansurv("fit", "auto_cost", f"{study_of('ukb', 500_000)}[model.m]\ntype = {keys}")
        print(f"{keys!r}: {run.seconds:.1f} s, {run.megabytes:,.0f} MB", flush=True)


FULL_SIZE = [deep_network, auto_cost]
