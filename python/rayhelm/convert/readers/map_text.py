"""Maps that KubeRay's kinds hold as text."""

from collections.abc import Callable

from rayhelm.convert.fields import Fields
from rayhelm.convert.report import Place
from rayhelm.validation.source import Document, SourceError, read_documents


def take_map(spec: Fields, key: str, decode: Callable[[str], bytes] = str.encode) -> Fields | None:
    """Read the map that stands at `key` as text, in YAML or in JSON."""
    text, place = spec.take_text(key), spec.place_of(key)
    try:
        documents = read_documents(decode(text), "")
    except SourceError as fault:
        found = fault.finding
        line = place.line + (found.line or 0) if "\n" in text else place.line
        spec.report.refuse(found.code, Place(line, place.keys), found.message, found.fix)
        return None
    except ValueError:
        spec.refuse_value(key, text, "JSON in base64")
        return None
    if not documents:
        return None
    if not isinstance(documents[0].data, dict) or documents[1:]:
        spec.refuse_value(key, text, "one map, in YAML or JSON")
        return None
    for finding in documents[0].findings:
        spec.note(key, finding.message)
    document = Document("", {key: documents[0].data}, {(): place.line})
    fields: Fields = Fields.of(document, spec.report)[key]
    return fields
