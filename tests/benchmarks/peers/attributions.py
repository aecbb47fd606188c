"""attributions.py METHOD OUTPUT COHORT MODEL|STEPS: Captum's or shap's attributions of a stored model."""

import sys
import time
from pathlib import Path

import h5py
import numpy as np
from bench import dense


class Explained:
    """A model without categories or gaps, with the people and references that pansurv took."""

    def __init__(self, output, cohort, name):
        self.model = h5py.File(Path(output) / "models" / f"{name}.h5")
        self.state = self.model["replicates/0/state"]
        personal = h5py.File(Path(output) / "explanations" / "personal" / f"{name}.h5")
        terms = self.model["preprocessing/terms"]
        values = (dense(cohort)[0] - terms["mean"][()]) / terms["deviation"][()]
        self.people, self.references = values[personal["row"][()]], values[personal["reference_rows/0"][()]]
        self.ours = personal["attributions"][()]
        self.outcomes = len(self.model["outcomes"])

    def network(self):
        import torch

        shape, stored = self.state["networks/0/architecture"], self.state["networks/0/weights"]
        left = {name: torch.tensor(stored[name][()]) for name in ("matrices", "biases", "statistics")}

        def take(name, rows, columns):
            taken, left[name] = left[name][: rows * columns], left[name][rows * columns :]
            return taken.reshape(rows, columns)

        activation = {0: torch.nn.SiLU, 3: torch.nn.ELU, 4: torch.nn.SELU}[shape["activation"][()]]
        hidden = list(shape["hidden"][()])
        inputs = int(shape["features"][()])
        rows, layers = inputs + inputs % 2, []
        for number, units in enumerate(filter(None, [*hidden, shape["factors"][()], self.outcomes])):
            padded = -(-units // 16) * 16
            weights, biases = (
                take("matrices", rows, padded)[:inputs, :units],
                take("biases", 1, padded)[0, :units],
            )
            if number < len(hidden) and shape["batch_norm"][()]:
                mean, variance = take("statistics", 2, padded)[:, :units]
                scale = (variance + 1e-5).rsqrt()
                weights, biases = weights * scale, biases - mean * scale
            linear = torch.nn.Linear(inputs, units)
            linear.weight.data, linear.bias.data = weights.T.contiguous(), biases
            layers += [linear, activation()] if number < len(hidden) else [linear]
            inputs, rows = units, padded
        people, references = (torch.tensor(x, dtype=torch.float32) for x in (self.people, self.references))
        return torch.nn.Sequential(*layers).eval().requires_grad_(False), people, references


def gradients_of(explained, steps):
    """A function from an outcome to [people, features]."""
    from captum.attr import IntegratedGradients

    network, people, references = explained.network()
    inputs, baselines = people.repeat_interleave(len(references), 0), references.repeat(len(people), 1)
    if steps == 1:
        # Captum integrates over two points or more. One point is a gradient at the middle, as in GradientShap.
        from captum.attr import Saliency

        middle, step = ((inputs + baselines) / 2).requires_grad_(), inputs - baselines

        def of_pairs(k):
            return Saliency(network).attribute(middle, target=k, abs=False) * step
    else:

        def of_pairs(k):
            return IntegratedGradients(network).attribute(inputs, baselines, target=k, n_steps=steps)

    return lambda k: of_pairs(k).reshape(len(people), len(references), -1).mean(1).detach().numpy()


def integrated_gradients(explained):
    return np.stack(list(map(gradients_of(explained, 200), range(explained.outcomes))), axis=-1)


def deep_explainer(explained):
    import shap

    network, people, references = explained.network()
    return shap.DeepExplainer(network.requires_grad_(), references).shap_values(people)


def linear_explainer(explained):
    import shap

    return shap.LinearExplainer((explained.state["weights"][()].T, 0), explained.references).shap_values(
        explained.people
    )


def tree_explainer(explained):
    import shap

    trees = explained.state["trees"]
    links, values = trees["links"][()].reshape(-1, 4), trees["value"][()]
    root, found = 0, []
    for end in np.cumsum(trees["nodes"][()]):
        ensemble = []
        while root < end:
            size = 1
            while size < 1 + 2 * (links[root : root + size, 0] >= 0).sum():
                size += 2
            (feature, below, missing, _), value = links[root : root + size].T, values[root : root + size]
            own, leaf = np.arange(size), feature < 0
            ensemble.append(
                {
                    "children_left": np.where(leaf, -1, own + below),
                    "children_right": np.where(leaf, -1, own + below + 1),
                    "children_default": np.where(leaf, -1, own + missing),
                    "features": feature,
                    # shap sends a value on the threshold to the left.
                    "thresholds": np.nextafter(value, np.float32(-np.inf)).astype(float),
                    "values": np.where(leaf, value, 0).astype(float)[:, None],
                    "node_sample_weight": np.ones(size),
                }
            )
            root += size
        explainer = shap.TreeExplainer(
            {"trees": ensemble}, explained.references, feature_perturbation="interventional"
        )
        found.append(explainer.shap_values(explained.people))
    return np.stack(found, axis=-1)


def speed(explained, steps):
    """Ten outcomes, scaled up to all."""
    attribute = gradients_of(explained, steps)
    first = attribute(0)
    start = time.perf_counter()
    for k in range(10):
        np.abs(attribute(k)).mean(0)
    seconds = (time.perf_counter() - start) * explained.outcomes / 10
    return seconds, np.corrcoef(first.ravel(), explained.ours[..., 0].ravel())[0, 1]


if __name__ == "__main__":
    method, output, cohort, last = sys.argv[1:]
    if method == "speed":
        print(*speed(Explained(output, cohort, "m"), int(last)))
    else:
        explained = Explained(output, cohort, last)
        methods = {
            f.__name__: f for f in (integrated_gradients, deep_explainer, linear_explainer, tree_explainer)
        }
        print(np.abs(methods[method](explained) - explained.ours).max() / np.abs(explained.ours).max())
