"""Every released name still imports, and takes its old calls."""

import json
from functools import reduce
from importlib import import_module

import pytest
from fixtures.write_signatures import FOLDER, parameters

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def breaks(old, new):
    """List the ways in which a call that fitted `old` could fail under `new`."""
    by_place = [[name for name, kind, _ in p if kind in POSITIONAL] for p in (old, new)]
    if by_place[1][: len(by_place[0])] != by_place[0]:
        yield f"takes {by_place[1]}, not {by_place[0]}"
    was, now = ({name: required for name, _, required in p} for p in (old, new))
    yield from (f"lost {name}" for name in was if name not in now)
    yield from (
        f"now requires {name}"
        for name, kind, required in new
        if required and not was.get(name) and not kind.startswith("VAR")
    )
    named = [[name for name, kind, _ in p if "VAR" not in kind] for p in (old, new)]
    if named[1][: len(named[0])] != named[0]:
        yield "has a new parameter before a released one"


@pytest.mark.parametrize("release", sorted(FOLDER.glob("*.json")), ids=lambda p: p.stem)
def test_released_names_take_their_old_calls(release):
    faults = []
    for key, old in json.loads(release.read_text()).items():
        module, _, path = key.partition(":")
        try:
            thing = reduce(getattr, path.split("."), import_module(module))
        except (ImportError, AttributeError) as error:
            faults.append(f"{key}: {error}")
        else:
            found = breaks(old, parameters(thing)) if old is not None else ()
            faults += [f"{key} {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def test_a_changed_signature_is_noticed():
    old = parameters(lambda a, b=1, *, c=2: None)
    assert not list(breaks(old, parameters(lambda a, b=1, *, c=2, d=3: None)))
    for changed in (lambda b, a=1, *, c=2: None, lambda a, b, *, c=2: None):
        assert list(breaks(old, parameters(changed)))
