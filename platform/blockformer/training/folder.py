"""A folder on a disk or an object store, in which a file is either whole or absent."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyarrow import fs

from blockformer.errors import InputError
from blockformer.files import atomic_path


@dataclass(frozen=True)
class Folder:
    """It can be sent to another process. Names are relative to the folder, and may hold slashes."""

    system: fs.FileSystem
    path: str
    scheme: str = ""

    @classmethod
    def at(cls, location: str | Path) -> Self:
        """A local path, or any URI that `pyarrow.fs` knows, such as `s3://bucket/run`."""
        scheme, found, _ = str(location).partition("://")
        if not found:
            return cls(fs.LocalFileSystem(), str(Path(location).expanduser().resolve()))
        try:
            system, path = fs.FileSystem.from_uri(str(location))
        except (pa.ArrowException, OSError) as error:
            # The message may quote the URI, with a password in it.
            reason = str(error).replace(str(location), "the address")
            raise InputError(f"Cannot open the {scheme}:// folder: {reason}. Check its address.") from None
        return cls(system, path.rstrip("/"), scheme)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.system, f"{self.path}/{name}", self.scheme)

    def __str__(self) -> str:
        """For messages: without the credentials that a URI may hold."""
        return self.path if self.local else f"{self.scheme}://{self.path}"

    @property
    def local(self) -> Path | None:
        return Path(self.path) if isinstance(self.system, fs.LocalFileSystem) else None

    def size(self, name: str) -> int | None:
        """In bytes, or None if there is no such file."""
        return self.system.get_file_info(f"{self.path}/{name}").size

    def has(self, name: str) -> bool:
        return self.size(name) is not None

    def names(self) -> list[str]:
        listed = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(info.base_name for info in listed)

    def read(self, name: str) -> bytes:
        with self.system.open_input_file(f"{self.path}/{name}") as file:
            return file.read()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a local path to write to. It becomes `name` if the block succeeds."""
        if self.local:
            with atomic_path(self.local / name) as partial:
                yield partial
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield (partial := Path(scratch, Path(name).name))
            # An object appears only when its upload completes.
            fs.copy_files(str(partial), f"{self.path}/{name}", destination_filesystem=self.system)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as partial:
            partial.write_bytes(content)

    def read_json(self, name: str, version: int) -> dict[str, Any]:
        """What `write_json` wrote, if its format is no newer than `version`."""
        try:
            values = json.loads(self.read(name))
            newer = values.pop("format_version") > version
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{self / name} is damaged or was not written by blockformer. Choose another folder."
            ) from None
        if newer:
            raise InputError(f"{self / name} has a newer format. Upgrade blockformer to read it.")
        return values

    def write_json(self, name: str, version: int, values: dict[str, Any]) -> None:
        self.write(name, json.dumps({"format_version": version, **values}, indent=1).encode() + b"\n")

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file(f"{self.path}/{name}")

    def delete_partials(self) -> None:
        """Remove what a killed writer left. Nobody else may be writing here."""
        for name in self.names():
            if name.startswith(".partial-"):
                self.delete(name)
