"""Between a function's configs, which are dicts, and the engine's spaces."""

from collections.abc import Mapping, Sequence
from typing import Any

from tunewright import _native
from tunewright._settings import Settings
from tunewright._triton.naming import Plain, plain

Config = dict[str, Any]


class Candidates:
    def __init__(self, configs: Sequence[Mapping[str, Any]] | None, settings: Settings) -> None:
        if callable(configs):
            raise TypeError("tunable needs arguments, as in @tunewright.tunable(space={...})")
        if (configs is None) == (settings.space is None):
            raise ValueError("give either configs or space")
        self._values = settings.space
        if settings.space is None:
            self.configs, rows = _listed(configs or (), settings.constraints)
            self.space = _native.Space.listed(rows)
        else:
            values = [(name, list(map(plain, each))) for name, each in settings.space.items()]
            self.space = _native.Space.grid(values, settings.constraints)
            self.configs = [self.config([0] * len(values))]
        self.names = list(dict.fromkeys(name for config in self.configs for name in config))
        self.is_single = self.space.paths(1) is not None

    def config(self, path: Sequence[int]) -> Config:
        if self._values is None:
            return self.configs[path[0]]
        pairs = zip(self._values.items(), path, strict=True)
        return {name: each[place] for (name, each), place in pairs}


def _listed(
    given: Sequence[Mapping[str, Any]], constraints: Sequence[str]
) -> tuple[list[Config], list[dict[str, Plain]]]:
    """The configs that keep the constraints, each once, and how records show them."""
    listed = list(given)
    if not listed or not all(isinstance(config, Mapping) for config in listed):
        raise TypeError('configs must be a list of dicts, as in [{"block": 64}, {"block": 128}]')
    configs: dict[str, Config] = {}
    rows = []
    for config in map(dict, listed):
        row = {name: plain(value) for name, value in config.items()}
        earlier = configs.setdefault(repr(sorted(row.items())), config)
        if earlier is config:
            rows.append(row)
        elif earlier != config:
            raise ValueError(f"two configs are both {row} in a record; give their values a repr")
    kept = _native.satisfy(rows, constraints)
    places = [place for place, keeps in enumerate(kept) if keeps]
    distinct = list(configs.values())
    return [distinct[place] for place in places], [rows[place] for place in places]
