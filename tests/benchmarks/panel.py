"""The panel on which the default models are judged: simulated and real cohorts, over several seeds.

The defaults were chosen on the seeds below 100 and on the real cohorts of CHOSEN_ON. The benchmarks report the others.
"""

import io
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd
from accuracy import PUBLIC_DATA, REAL
from bench import SCRATCH, Run, pansurv, peer, require

CHOSEN_ON = ("flchain", "flchain by cause", "colon", "pbc", "mgus2", "gbsg", "TRACE", "SUPPORT")
CAUSES_OF_DEATH = ("Circulatory", "Neoplasms", "Respiratory", "Mental", "Nervous", "Digestive")
CAUSES = f"c{CAUSES_OF_DEATH}"
TEST_PEOPLE = 4000
PEERS = ("glmnet", "LightGBM", "CatBoost", "PyTorch")
LINEAR_MODELS = {
    "cox": "cox\nstandard_errors = no",
    "ridge": "cox\nstandard_errors = no\n[search.ridge]\nridge = 1 | 10 | 30 | 100 | 300 | 1000 | 3000",
    "lasso": "lasso_cox",
}
MODELS = LINEAR_MODELS | {"deepsurv": "deepsurv", "trees": "boosted_trees", "auto": "auto"}
# From a generator and the numbers of people and outcomes to the features and the outcomes' scores.
Law = Callable[[np.random.Generator, int, int], tuple[np.ndarray, np.ndarray]]


def small(random: np.random.Generator, n: int, outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """One common cause, and a third of the other features for each outcome."""
    x = 0.85 * random.normal(size=(n, 30)) + 0.5 * random.normal(size=(n, 1))
    effects = random.normal(size=(30, outcomes)) * (random.random((30, outcomes)) < 0.3)
    effects[0] += 1
    return x, x @ effects


def dense(random: np.random.Generator, n: int, outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """Every one of 400 correlated features matters a little."""
    loadings = random.normal(size=(20, 400)) * (random.random((20, 400)) < 0.3)
    x = 0.4 * random.normal(size=(n, 20)) @ loadings + random.normal(size=(n, 400))
    x /= x.std(0)
    return x, x @ random.normal(size=(400, outcomes))


def history(random: np.random.Generator, n: int, outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """500 mostly rare codes, of which 15% raise each outcome's hazard."""
    frailty = np.exp(random.normal(-0.18, 0.6, (n, 1)))
    x = (random.random((n, 500)) < frailty * 0.15 / np.arange(1, 501) ** 0.7).astype(float)
    return x, x @ ((random.random((500, outcomes)) < 0.15) * random.exponential(1, (500, outcomes)))


def unshared(random: np.random.Generator, n: int, outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each outcome has four features to itself: a line, a V, a step and a product. They are seen skewed."""
    x = random.normal(size=(n, 4 * outcomes))
    a, b, c, d = np.split(x, 4, axis=1)
    return np.exp(x / 2), a + 1.5 * np.abs(b) + 2 * (c > 0.8) + 0.7 * a * d


@dataclass
class Simulation:
    law: Law
    people: int
    outcomes: int
    deviation: float = 0.7

    def study(self, seed: int) -> str:
        """About a tenth of the people have each outcome."""
        random = np.random.default_rng(seed)
        sizes = [self.people * 8 // 10, self.people // 10, TEST_PEOPLE]
        x, scores = self.law(random, sum(sizes), self.outcomes)
        scores = (scores - scores.mean(0)) / scores.std(0) * self.deviation
        times = random.exponential(size=scores.shape) / (0.009 * np.exp(scores - 0.3 * self.deviation**2))
        end = random.uniform(9, 14, len(x))
        people = pd.DataFrame(x.round(3)).add_prefix("x")
        people = people.assign(
            id=people.index, end=end, set=np.repeat(["train", "validation", "test"], sizes)
        )
        people.to_csv(SCRATCH / "people.csv", index=False, float_format="%.6g")
        who, which = np.nonzero(times <= end[:, None])
        events = pd.DataFrame({"id": who, "code": [f"d{k}" for k in which], "years": times[who, which]})
        events.to_csv(SCRATCH / "events.csv", index=False, float_format="%.6g")
        return (
            "[participants]\nfile = people.csv\nend = end\n[features.all]\ncolumns = x*\n[time]\nunit = years\n"
            "[events.all]\nfile = events.csv\ncode = code\ndate = years\n[split]\ncolumn = set\n"
        )


@dataclass
class Pathways:
    """The program's own simulator, whose outcomes share non-linear causes."""

    keys: str

    def study(self, seed: int) -> str:
        return f"seed = {seed}\n[simulate]\n{self.keys}\n[split]\nfractions = 0.6 0.1 0.3\n"


def in_five_folds(people: pd.DataFrame, seed: int, columns: str, outcomes: dict[str, tuple[str, str]]) -> str:
    people.assign(id=people.index).to_csv(SCRATCH / "people.csv", index=False)
    return (
        f"seed = {seed}\n[features.all]\ncolumns = {columns}\n[split]\nfolds = 5\n"
        + "".join(f"[outcome.{name}]\ntime = {t}\nevent = {e}\n" for name, (t, e) in outcomes.items())
        + "[participants]\nfile = people.csv\n"
    )


@dataclass
class FromR:
    """A cohort of R's survival package, or of one that riskRegression brings."""

    expression: str
    columns: str
    outcomes: dict[str, tuple[str, str]]
    more_keys: str = ""

    def study(self, seed: int) -> str:
        script = f"library(survival); write.csv({self.expression}, row.names = FALSE)"
        table = subprocess.run(["Rscript", "-e", script], check=True, capture_output=True, text=True).stdout
        return (
            in_five_folds(pd.read_csv(io.StringIO(table)), seed, self.columns, self.outcomes) + self.more_keys
        )


@dataclass
class FromDeepSurv:
    """A cohort of the DeepSurv paper, with its two parts joined."""

    file: str

    def study(self, seed: int) -> str:
        with h5py.File(PUBLIC_DATA / "deepsurv" / self.file) as stored:
            x, t, e = (np.concatenate([stored[part][name] for part in ("train", "test")]) for name in "xte")
        people = pd.DataFrame(x).add_prefix("x").assign(t=t, e=e)
        return in_five_folds(people, seed, "x*", {"dead": ("t", "e")})


@dataclass
class Public:
    sections: str

    def study(self, seed: int) -> str:
        return f"seed = {seed}\n{self.sections}[split]\nfolds = 5\n"


COHORTS: dict[str, Simulation | Pathways | FromR | FromDeepSurv | Public] = {
    "small": Simulation(small, 1000, 10, 0.8),
    "dense": Simulation(dense, 5000, 4),
    "history": Simulation(history, 5000, 4),
    "unshared": Simulation(unshared, 10_000, 8),
    "shared": Pathways("participants = 15000\nfeatures = 40\ndiseases = 19\ncausal = 20\npathways = 4"),
    "flchain": FromR("flchain", "age sex kappa lambda creatinine mgus", {"dead": ("futime", "death")}),
    "colon": FromR(
        'merge(subset(colon, etype == 2), subset(colon, etype == 1, c(id, time, status)), by = "id")',
        "rx sex age obstruct perfor adhere nodes differ extent surg node4",
        {"dead": ("time.x", "status.x"), "recurrence": ("time.y", "status.y")},
    ),
    "flchain by cause": FromR(
        f"cbind(flchain, sapply({CAUSES}, function(cause) +(flchain$chapter %in% cause)))",
        "age sex kappa lambda creatinine mgus",
        {cause.lower(): ("futime", cause) for cause in CAUSES_OF_DEATH},
        "age = age\n[time]\nscale = age\n",
    ),
    "pbc": FromR(
        "transform(pbc, dead = +(status == 2))",
        "age sex ascites hepato spiders edema bili chol albumin copper alk.phos ast trig platelet protime stage",
        {"dead": ("time", "dead")},
    ),
    "mgus2": FromR(
        "mgus2", "age sex hgb creat mspike", {"dead": ("futime", "death"), "cancer": ("ptime", "pstat")}
    ),
    "gbsg": FromR("gbsg", "age meno size grade nodes pgr er hormon", {"recurrence": ("rfstime", "status")}),
    "TRACE": FromR(
        "transform(get(data(TRACE, package = 'timereg')), dead = +(status != 0), days = time * 365.25)",
        "wmi chf age sex diabetes vf",
        {"dead": ("days", "dead")},
    ),
    "SUPPORT": FromDeepSurv("support_train_test.h5"),
    "METABRIC": FromDeepSurv("metabric_IHC4_clinical_train_test.h5"),
    "nwtco": FromR("nwtco", "instit histol stage study age", {"relapse": ("edrel", "rel")}),
    "rotterdam": FromR(
        "rotterdam",
        "year age meno size grade nodes pgr er hormon chemo",
        {"dead": ("dtime", "death"), "recurrence": ("rtime", "recur")},
    ),
    "Framingham": Public(REAL["Framingham"]),
    "NAFLD": Public(REAL["NAFLD"]),
}


def evaluated(name: str, seed: int, models: dict[str, str]) -> Run:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    sections = "".join(f"[model.{model}]\ntype = {keys}\n" for model, keys in models.items())
    evaluate = "[evaluate]\nbootstrap = 0\nstatistics = c_index\n"
    return pansurv("evaluate", "panel", COHORTS[name].study(seed) + evaluate + sections, ranks=1)


def concordances(name: str, seed: int, models: dict[str, str], peers: tuple[str, ...] = ()) -> pd.DataFrame:
    """Held-out C, with a row for each outcome and a column for each model and peer."""
    run = evaluated(name, seed, models)
    found = pd.DataFrame({model: run.read("evaluation.h5", f"{model}/c_index") for model in models})
    first = found.columns[0]
    if peers:
        again, _ = peer("panel_peers.py", "pansurv", run.output, first)
        require(np.allclose(again, found[first], atol=2e-4), f"the peers' C of {first} on {name}")
    return found.assign(
        **{library: peer("panel_peers.py", library, run.output, first)[0] for library in peers}
    )


def models_for(name: str) -> dict[str, str]:
    """Where there are about as many terms as events, the ridge stands in for Cox."""
    return {
        model: keys for model, keys in MODELS.items() if model != "cox" or name not in ("dense", "history")
    }


def report(name: str, by_seed: list[pd.DataFrame]) -> None:
    print(f"{name}:", ", ".join(f"{model} {c:.4f}" for model, c in by_seed[0].mean().items()))
    found = pd.concat(by_seed)[list(models_for(name))]
    means, cox = found.mean(), found.get("cox", found.ridge)
    print(
        f"  over {len(by_seed)} seeds: deepsurv less the best linear model "
        f"{means.deepsurv - means.filter(LINEAR_MODELS).max():+.4f}, auto less the best single model "
        f"{means.auto - means.drop('auto').max():+.4f}, auto less Cox in the worst outcome "
        f"{(found.auto - cox).groupby(level=0).mean().min():+.4f}",
        flush=True,
    )


def panel() -> None:
    """The peers get the first seed."""
    for name, cohort in COHORTS.items():
        if name not in CHOSEN_ON and (PUBLIC_DATA.is_dir() or not isinstance(cohort, Public | FromDeepSurv)):
            models = models_for(name)
            report(name, [concordances(name, 101, models, PEERS), concordances(name, 102, models)])


BENCHMARKS = [panel]
