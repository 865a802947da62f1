"""The base of every settings object."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from blockformer.errors import InputError


class Settings(BaseModel):
    """Frozen, validated and hashable settings that round-trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate a nested dictionary that a user wrote, reporting every problem at once."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'settings'}: {e['msg']}" for e in error.errors())
            raise InputError("Invalid settings. " + "; ".join(problems)) from None

    def updated(self, changes: dict[str, Any]) -> Self:
        """A copy with some values replaced. Nested ones have dotted names, as in `model.width`."""
        values = self.model_dump()
        for dotted, value in changes.items():
            *parents, name = dotted.split(".")
            section = values
            for parent in parents:
                if not isinstance(section.get(parent), dict):
                    raise InputError(f"There is no setting {dotted!r}. Choose from: {', '.join(section)}.")
                section = section[parent]
            section[name] = value
        return self.parse(values)


def flatten(settings: Settings | dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted names that `--set` takes."""
    values = settings.model_dump(mode="json") if isinstance(settings, Settings) else settings
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
