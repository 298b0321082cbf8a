import io
import re
import sys
from typing import Annotated, Any

import typer
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from headrace.compat.importing import imported
from headrace.compat.translate import is_edgecommons
from headrace.manifests.document import Document, parse
from headrace.manifests.files import ManifestFiles
from headrace.manifests.portability import changed_by_kubectl
from headrace.resources.problems import Problem, field_text
from headrace_cli.options import DEFAULT_IDENTITY, Component, Device, identity_of
from headrace_cli.output import Failure, counted, print_problems

# kubectl reads YAML 1.1, where these are not text unless they are quoted.
_AMBIGUOUS = re.compile(r"y|n|yes|no|on|off|[-+]?[0-9][0-9_:.]*", re.IGNORECASE)


def import_document(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="An edgecommons processor document, or -.")
    ],
    device: Device = DEFAULT_IDENTITY.device,
    component: Component = DEFAULT_IDENTITY.component_full_name,
) -> None:
    """Print the manifests for an edgecommons processor document.

    Whatever is not carried over is named on standard error.
    """
    result = imported(_read(file), identity_of(device, component))
    text = _as_yaml(result.manifests)
    sys.stdout.buffer.write(text)
    print_problems(result.notes)
    for written in parse("", text):
        assert isinstance(written, Document), written
        about = f"{written.value['kind']}/{written.value['metadata']['name']}"
        for each in changed_by_kubectl(written.node):
            print(f"{about}: {field_text(each.at)}: {each}. Fix: {each.remedy}", file=sys.stderr)
    print_problems(result.problems)
    if result.problems:
        problems = counted(len(result.problems), "problem")
        raise Failure(f"{problems}; only the valid routes and streams were written")


def _read(file: str) -> Document:
    contents = ManifestFiles([file]).read()
    if len(contents) != 1:
        raise Failure(f"{file} holds {counted(len(contents), 'document')}: name one file")
    ((name, content),) = contents.items()
    if isinstance(content, str):
        raise Failure(f"{name} cannot be read: {content}")
    documents = list(parse(name, content))
    for each in documents:
        if isinstance(each, Problem):
            raise Failure(str(each))
    match documents:
        case [Document() as document] if is_edgecommons(document.value):
            return document
    raise Failure(f"{name} is no edgecommons processor document: one object with `component`")


def _as_yaml(manifests: list[dict[str, Any]]) -> bytes:
    yaml, text = YAML(), io.BytesIO()
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    if manifests:
        yaml.dump_all([_styled(each) for each in manifests], text)
    return text.getvalue()


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return {_styled(key): _styled(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_styled(each) for each in value]
    if not isinstance(value, str):
        return value
    is_plain_text = value.replace("\n", "").replace("\t", "").isprintable()
    if "\n" in value and is_plain_text and not value[0].isspace():
        return LiteralScalarString(value)
    return DoubleQuotedScalarString(value) if _AMBIGUOUS.fullmatch(value) else value
