"""A damaged table or model gives a sound result, or an error that names the cause."""

import random
import re
from pathlib import Path

import pytest
from fuzz import targets

FOUND = sorted((Path(__file__).parent / "fuzz" / "found").iterdir())
TOKEN = re.compile(rb'"[^"]*"|[\w.+-]+|[,;\n]')
ODD = [b"", b"-1", b"0", b"1e999", b"99999999999", b"null", b"[]", b'"', b'""', b"\xff"]


def mutated(data, rng):
    """Replace a word, number or separator by another, or by an odd one."""
    tokens = [*TOKEN.finditer(data)]
    start, stop = rng.choice(tokens).span()
    return (
        data[:start]
        + rng.choice([rng.choice(tokens)[0], *rng.sample(ODD, 1)])
        + data[stop:]
    )


def mutations(target, count, seed=0):
    rng, seeds = random.Random(seed), [*targets.seeds(target)]
    for _ in range(count):
        data = rng.choice(seeds)
        manifest, arrays, rest = data.partition(targets.SEPARATOR + b"arrays/")
        yield mutated(manifest, rng) + arrays + rest


@pytest.mark.parametrize("target", ["tables", "models"])
def test_seeded_mutations(tmp_path, target):
    path = tmp_path / "input"
    accepted = [targets.run(target, data, path) for data in mutations(target, 80)]
    assert 0 < sum(accepted) < len(accepted)


@pytest.mark.parametrize("file", FOUND, ids=lambda file: file.name)
def test_inputs_that_once_failed(tmp_path, file):
    targets.run(file.name.split("-")[0], file.read_bytes(), tmp_path / "input")
