"""CardiOmicScore's and MOVE's networks in PyTorch, on random data, with bf16 autocast and fused Adam."""

import itertools
import sys
import time

import torch
from networks import BATCH, BF16
from torch import nn


def rows_per_second(network, loss, stretch):
    """Over the best of three stretches of steps, after one to warm up."""
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-4, fused=True)
    rates = []
    for _ in range(4):
        start = time.perf_counter()
        for _ in range(stretch):
            optimiser.zero_grad()
            with torch.autocast("cpu", dtype=torch.bfloat16, enabled=BF16):
                value = loss()
            value.backward()
            optimiser.step()
        rates.append(stretch * BATCH / (time.perf_counter() - start))
    return max(rates[1:])


def blocks(dropout, *sizes):
    layers = (
        [nn.Linear(a, b), nn.BatchNorm1d(b), nn.ELU(), nn.Dropout(dropout)]
        for a, b in itertools.pairwise(sizes)
    )
    return nn.Sequential(*itertools.chain(*layers))


def metnet():
    shared = blocks(0.1, 168, 512, 256, 128)
    branches = [blocks(0.5, 168, 128, 64, 32) for _ in range(6)]
    heads = [blocks(0.5, 160, 64, 32).append(nn.Linear(32, 1)) for _ in range(6)]
    features = torch.randn(BATCH, 168, dtype=torch.bfloat16 if BF16 else torch.float32)
    labels, weights = (torch.rand(BATCH, 6) < 0.05).float(), torch.ones(6)

    def loss():
        trunk = shared(features)
        scores = [
            head(torch.cat([trunk, own(features)], 1)) for own, head in zip(branches, heads, strict=True)
        ]
        return nn.functional.binary_cross_entropy_with_logits(
            torch.cat(scores, 1), labels, weights, pos_weight=weights
        )

    return rows_per_second(nn.ModuleList([shared, *branches, *heads]), loss, 10)


def vae(genotypes, numbers):
    """MOVE's three columns for a genotype, in planes, where softmax is fastest. The batch is expanded only once."""
    width = 3 * genotypes + numbers
    encoder = nn.Sequential(nn.Linear(width, 512), nn.LeakyReLU(), nn.Dropout(0.1), nn.Linear(512, 256))
    decoder = nn.Sequential(nn.Linear(128, 512), nn.LeakyReLU(), nn.Dropout(0.1))
    to_logits, to_numbers = nn.Linear(512, 3 * genotypes), nn.Linear(512, numbers)
    kind = torch.bfloat16 if BF16 else torch.float32
    classes = (
        nn.functional.one_hot(torch.randint(3, (BATCH, genotypes))).transpose(1, 2).contiguous().to(kind)
    )
    values = torch.randn(BATCH, numbers, dtype=kind)
    features, seen = torch.cat([classes.flatten(1), values], 1), values != 0

    def loss():
        mean, log_variance = encoder(features).float().chunk(2, 1)
        hidden = decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        surprise = -(to_logits(hidden).view(classes.shape).log_softmax(1) * classes).sum() / genotypes
        errors = ((to_numbers(hidden) - values) * seen).square().sum() / numbers
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return (surprise + errors + 1e-3 * divergence) / BATCH

    return rows_per_second(nn.ModuleList([encoder, decoder, to_logits, to_numbers]), loss, 2)


if __name__ == "__main__":
    torch.manual_seed(1)
    print({"metnet": metnet, "vae": vae}[sys.argv[1]](*map(int, sys.argv[2:])))
