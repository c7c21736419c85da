"""The parts that every block of a declaration shares: strict keys, `{env: NAME}`, durations and lists."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    TypeAdapter,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from incremental_assets.core.errors import DeclarationError

MASK = str(SecretStr("hidden"))  # what a dump has in place of a secret
SENSITIVE = re.compile("password|passcode|token|secret|private_key$")  # the names of the settings that are secrets
TABLE_NAME = r'("[^"]+"|[\w$#]+)(\.("[^"]+"|[\w$#]+)){0,2}'

_VARIABLES_BY_VALUE: dict[str, str] = {}  # of those that were read as a pipeline loaded
_BY_COLUMN = ("columns", "rules", "column_types", "protect")  # the settings whose keys are the user's names
_SECONDS_BY_UNIT = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
_ISO_DURATION = r"P(?=.)(\d+Y)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"  # as `model_dump` writes it


class Env(BaseModel):
    """A setting that is read from an environment variable."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
    env: str
    default: str | int | float | bool | None = Field(default=None, repr=False)  # if the variable is not set

    def __init__(self, env: str, default: str | float | bool | None = None, **others: Any) -> None:
        super().__init__(env=env, default=default, **others)

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if isinstance(data, dict):
            check_keys(data, ["env", "default"])
            refuse_mask(data.get("default"))
        return data

    @model_serializer
    def _masked(self) -> dict[str, Any]:
        """Dump the setting with its default masked, since nothing here says whether that is a secret."""
        return {"env": self.env} if self.default is None else {"env": self.env, "default": MASK}

    def read(self) -> str:
        """Return the variable's value, or the default if it is not set."""
        if self.env in os.environ:
            return os.environ[self.env]
        if self.default is None:
            raise DeclarationError(f"The environment variable {self.env} is not set. Set it and run again.")
        return str(self.default).lower() if isinstance(self.default, bool) else str(self.default)

    @classmethod
    def substitute(cls, value: Any) -> Any:
        """Return a value with each `{env: NAME}` in it replaced by the variable's value."""
        if isinstance(value, dict) and set(value) <= {"env", "default"} and isinstance(value.get("env"), str):
            value = cls(**value)
        if isinstance(value, list):
            return [cls.substitute(item) for item in value]
        return value.read() if isinstance(value, cls) else value


def shown(value: object) -> str:
    """Return a setting as a description may show it: one that was read from a variable by that variable's name."""
    name = _VARIABLES_BY_VALUE.get(str(value))
    return f"env:{name}" if name else str(value)


def _as_env(value: Any) -> Any:
    """Return a value with each `dagster.EnvVar` in it as an Env. That is a str or an int, but not its value."""
    if isinstance(value, str | int) and hasattr(value, "env_var_name"):
        return Env(value.env_var_name)
    if type(value) is dict:
        return {key: _as_env(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_as_env, value))
    return value


def _read_at_load(value: Any) -> Any:
    """Return a setting with its variables read, and remember them for `shown`."""
    if isinstance(value, list) or type(value) is tuple:
        return [_read_at_load(item) for item in value]
    read = Env.substitute(value)
    if read is not value:
        _VARIABLES_BY_VALUE[read] = value.env if isinstance(value, Env) else value["env"]
    return read


class Model(BaseModel):
    """A block of the declaration. Unknown keys are refused with the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @classmethod
    def _reads_env_at_load(cls, key: str) -> bool:
        """Return whether `{env: NAME}` in a setting is read as the pipeline loads, and not when it is used."""
        return True

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        """Check a block's keys and read its variables, before pydantic checks its values."""
        if not isinstance(data, dict):
            return data
        aliases = {name: field.alias or name for name, field in cls.model_fields.items()}
        # `model_dump` writes `schema_`, where the file has `schema`.
        data = {aliases.get(key, key): _as_env(value) for key, value in without_own_keys(data).items()}
        if cls.model_config["extra"] == "forbid":
            check_keys(data, list(aliases.values()))
        try:
            return {key: cls._with_variables_read(key, value) for key, value in data.items()}
        except DeclarationError as error:
            raise ValueError(str(error)) from None

    @classmethod
    def _with_variables_read(cls, key: str, value: Any) -> Any:
        if key in _BY_COLUMN and isinstance(value, dict):  # where `{env: text}` is about a column named env
            return {name: _read_at_load(item) if isinstance(item, Env) else item for name, item in value.items()}
        return _read_at_load(value) if cls._reads_env_at_load(key) else value


def without_own_keys(block: dict[Any, Any]) -> dict[Any, Any]:
    """Return a block without the keys that start with x-, which are the user's own, as for YAML's anchors."""
    return {key: value for key, value in block.items() if not str(key).startswith("x-")}


def check_keys(block: Mapping[Any, Any], known: Sequence[str]) -> None:
    """Refuse an unknown key, with the nearest known one. A key that may be a piece of a secret is not quoted."""
    previous = ""
    for key, value in block.items():
        if key in known:
            previous = key
            continue
        near = difflib.get_close_matches(str(key), known, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(known)}"
        # In braces, YAML takes what follows a comma for a key, and so it does `password:abc` without a space.
        follows_secret = SENSITIVE.search(previous) or previous in ("url", "default", "hash_key")
        if value is None or (follows_secret and not near):
            place = f" after {previous!r}" if previous else ""
            raise ValueError(f"unknown key{place}; put quotes around a value that has a comma, or else {hint}")
        raise ValueError(f"unknown key {key!r}; {hint}")


def refuse_mask(value: Any) -> None:
    """Refuse a value that is only the mask of a secret."""
    if value == MASK:
        raise ValueError("this is the mask that a dump puts in place of a secret; give the secret, or {env: NAME}")


def _unmasked_options(options: dict[str, Any]) -> dict[str, Any]:
    for value in options.values():
        refuse_mask(value)
        if isinstance(value, dict):
            _unmasked_options(value)
    return options


def _masked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a driver's own options for a dump: each text is masked, since any of them may be a secret."""
    shown: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, dict) and "env" in value:
            shown[name] = Env.model_construct(**value).model_dump()
        elif isinstance(value, dict):
            shown[name] = _masked_options(value)
        elif isinstance(value, str | bytes) or (SENSITIVE.search(name) and not isinstance(value, Env)):
            shown[name] = MASK
        else:
            shown[name] = value
    return shown


def as_text(value: Any) -> Any:
    """Return a path, or a whole number that YAML did not take for text, as text."""
    if value is None:
        raise ValueError("it is empty; give it a value")
    return str(value) if isinstance(value, os.PathLike) or type(value) is int else value


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta) and value >= timedelta(0):
        return value
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|)", str(value)):
        return timedelta(seconds=float(found[1]) * _SECONDS_BY_UNIT[found[2]])
    if re.fullmatch(_ISO_DURATION, str(value)):
        return TypeAdapter(timedelta).validate_python(value)
    raise ValueError(f"{value!r} is not a duration; write it like 30s, 5m, 2h or 1d")


def _cron(value: str) -> str:
    from croniter import CroniterError, croniter  # few pipelines have a schedule

    if not re.fullmatch(r"@(hourly|daily|weekly|monthly)|([\w*,/#-]+ +){4}[\w*,/#-]+", value):
        raise ValueError(f"{value!r} is not a cron schedule; give five fields, such as '0 6 * * *'")
    try:
        croniter(value).get_next()
    except CroniterError:
        raise ValueError(
            f"{value!r} is not a cron schedule that ever comes due; "
            "give the minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7)"
        ) from None
    return value


def _name(value: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", value) or "__" in value:
        raise ValueError(f"{value!r} cannot be a name; use up to 48 of a-z, 0-9 and single underscores")
    return value


def _table(value: str) -> str:
    if not re.fullmatch(TABLE_NAME, value):
        raise ValueError(f"{value!r} is not a table name; write schema.table, with double quotes if needed")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _without_semicolon(sql: str) -> str:
    return sql.strip().rstrip(";").rstrip()


Duration = Annotated[timedelta, BeforeValidator(_duration), WithJsonSchema({"type": ["string", "number"]})]
Cron = Annotated[str, AfterValidator(_cron)]
Name = Annotated[str, AfterValidator(_name)]
TableName = Annotated[str, AfterValidator(_table)]
Strings = Annotated[
    tuple[str, ...],
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Select = Annotated[str, AfterValidator(_without_semicolon)]
DriverOptions = Annotated[dict[str, Any], AfterValidator(_unmasked_options), PlainSerializer(_masked_options)]
