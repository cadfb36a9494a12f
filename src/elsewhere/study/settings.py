"""What a benchmark is to cover, from a study file or from keywords of the same names."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from elsewhere.data.opening import read_text
from elsewhere.errors import FileError, UsageError, check_choice
from elsewhere.formats import BENCHMARK_STUDY

MAX_BYTES = 10_000_000

ModelName: TypeAlias = Literal["lr_small", "lr_medium", "lr_large", "xgboost"]
Method: TypeAlias = Literal["paper", "auto_table1", "auto_tailored"]
Experiment: TypeAlias = Literal["feature_sets", "sample_sizes"]
FeatureSet: TypeAlias = Literal["small", "medium", "large"]


def _listed(value: object) -> object:
    return list(dict.fromkeys(map(str, value))) if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
Several = Annotated[tuple[Item, ...], BeforeValidator(_listed)]
Some = Annotated[tuple[Item, ...], BeforeValidator(_listed), Field(min_length=1)]


class Settings(BaseModel):
    """With neither `table` nor `sources`, the sources are simulated. None stands for a default that depends on them."""

    model_config = ConfigDict(frozen=True)

    table: Any = None
    site: str | None = None
    sources: dict[str, Any] | None = None
    outcomes: Some[str] | None = None
    event: str | int | None = None
    features: dict[FeatureSet, Some[str]] = {}
    exclude: Several[str] = ()
    internal: Some[str] | None = None
    models: Some[ModelName] | None = None
    methods: Some[Method] = get_args(Method)
    experiments: Several[Experiment] = get_args(Experiment)
    scale: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


def read_settings(data: object, keywords: Mapping[str, object]) -> Settings:
    """`data` is None, a study file, a mapping of sources or one table. Keywords other than None take precedence."""
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".toml":
        given = _read_file(Path(data))
    else:
        given = {} if data is None else {"sources" if isinstance(data, Mapping) else "table": data}
    given |= {name: value for name, value in keywords.items() if value is not None}
    for name in given:
        check_choice("setting", name, Settings.model_fields)
    try:
        settings = Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"The setting {first['loc'][0]!r} cannot be {first['input']!r}. {first['msg']}.") from error
    if settings.sources is not None and (settings.table is not None or settings.site):
        raise UsageError("Give either 'sources', or one 'table' with its 'site' column, but not both.")
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_BYTES, "study file")
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"{path} is not valid TOML: {error}. Put names in quotes, and paths in single ones.") from error
    if not given:
        raise FileError(f"{path} has no settings. Check the file, or leave it out to run the whole simulation.")
    stated = given.pop("version", 1)
    given = BENCHMARK_STUDY.upgraded(given, stated, path)

    def beside(name: str, value: object) -> Path:
        if not isinstance(value, str):
            raise FileError(f"{name!r} in {path} should be the path of a file. Other settings go above [sources].")
        return path.parent / Path(value).expanduser()

    if "table" in given:
        given["table"] = beside("table", given["table"])
    if isinstance(given.get("sources"), dict):
        given["sources"] = {name: beside(name, value) for name, value in given["sources"].items()}
    return given
