"""Protobuf descriptors from a .proto file or from what a registry holds."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import grpc_tools  # noqa: F401 (fail at start-up, not at the first schema, if it is absent)
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

_ROOT = "calmon_root.proto"
_WELL_KNOWN = re.compile(r"google/protobuf/(\w+)\.proto")
_LOG_LINE = re.compile(r"WARNING|[IW]\d{4} ")
_SAFE_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
# Confluent's registry has these built in, so it serves them to nobody.
_BUILT_IN_TYPES = (".confluent.", ".google.type.")


def compile_file(path: Path) -> Any:
    """The file's descriptor. It may import files beside it, and the well-known types."""
    path = path.resolve(strict=True)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        options = ["-I.", "--include_imports", f"--descriptor_set_out={output}", f"./{path.name}"]
        # -P keeps the schema's folder off the module path.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options]
        result = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
        if result.returncode:
            causes = [line for line in result.stderr.splitlines() if not _LOG_LINE.match(line)]
            raise ValueError(" ".join(causes)[:300])
        return _load(FileDescriptorSet.FromString(output.read_bytes()).file)


def compile_registered(text: str, referred: dict[str, str]) -> Any:
    """A registry gives either base64 descriptors or .proto text."""
    sources = referred | {_ROOT: text}
    if ";" not in text and "{" not in text:
        return _load(_descriptors(sources))
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            if not _SAFE_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is no name for an imported file")
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(source, encoding="utf-8")
        return compile_file(Path(folder, _ROOT))


def _descriptors(sources: dict[str, str]) -> list[Any]:
    files: dict[str, Any] = {}

    def add(name: str, serialized: bytes) -> None:
        file = FileDescriptorProto.FromString(serialized)
        for other in file.dependency:
            if other not in files and (match := _WELL_KNOWN.fullmatch(other)):
                module = importlib.import_module(f"google.protobuf.{match[1]}_pb2")
                add(other, module.DESCRIPTOR.serialized_pb)
        if any(other not in files for other in file.dependency):
            file.dependency[:] = [other for other in file.dependency if other in files]
            file.ClearField("public_dependency")
            _treat_built_ins_as_bytes(file.message_type)
        file.name = name
        files[name] = file

    try:
        for name, source in sources.items():
            add(name, base64.b64decode(source))
    except (DecodeError, ImportError) as error:
        raise ValueError(str(error)) from None
    return list(files.values())


def _treat_built_ins_as_bytes(messages: Iterable[Any]) -> None:
    """So that a field of such a type does not cost the fields beside it."""
    for message in messages:
        _treat_built_ins_as_bytes(message.nested_type)
        for field in message.field:
            if f".{field.type_name.lstrip('.')}".startswith(_BUILT_IN_TYPES):
                field.type = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.TYPE_BYTES
                field.ClearField("type_name")


def _load(files: Iterable[Any]) -> Any:
    """Files come after those that they import, so the last is the one wanted."""
    pool = descriptor_pool.DescriptorPool()
    try:
        return [pool.AddSerializedFile(file.SerializeToString()) for file in files][-1]
    except TypeError as error:
        raise ValueError(str(error)) from None
