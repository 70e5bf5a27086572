"""Write the CRD, the values schema and the other files that follow from the Python sources."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path

import yaml

from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_IMAGE
from rayhelm_ci.common import ROOT
from rayhelm_ci.generate import chart_sizes
from rayhelm_ci.generate.admin import tenant_roles
from rayhelm_ci.generate.api_types import IN_RULES, IN_TEMPLATES, api_types
from rayhelm_ci.generate.code import CHART, FOLDER, carried_code, holds_the_same
from rayhelm_ci.generate.crd import crd, run_crd, service_crd
from rayhelm_ci.generate.dashboard import dashboard
from rayhelm_ci.generate.messages import message_classes
from rayhelm_ci.generate.reference import reference
from rayhelm_ci.generate.shapes import Json
from rayhelm_ci.generate.values_schema import values_schema

_NOTICE = "# Written by ci/generate from {}.\n"
_ADMIN_NOTICE = """\
# An administrator applies this once, and again with each new version:
#   kubectl apply --server-side --force-conflicts -f deploy/admin.yaml
# A namespace's admin can then install the chart with --skip-crds.
"""


def generated_files() -> dict[Path, str]:
    from_models = _NOTICE.format("python/rayhelm/api/")
    smoke = "hooks/rayhelm_hooks/smoke.py"
    return {
        CHART / "crds/rayclusters.yaml": from_models + _yaml(crd()),
        CHART / "crds/rayservices.yaml": from_models + _yaml(service_crd()),
        CHART / "crds/rayruns.yaml": from_models + _yaml(run_crd()),
        CHART / "values.schema.json": _json(values_schema()),
        CHART / "files/defaults.yaml": from_models
        + _yaml({"image": DEFAULT_IMAGE, "headPodType": DEFAULT_HEAD_TYPE}),
        CHART / "charts/rayhelm-code/smoke.py.txt": _NOTICE.format(smoke)
        + (ROOT / smoke).read_text(),
        CHART / "files/dashboard.json": _json(dashboard()),
        ROOT / "deploy/admin.yaml": from_models
        + _ADMIN_NOTICE
        + _yaml(*tenant_roles(), crd(), service_crd(), run_crd()),
        CHART / "files/api-types.json": api_types(IN_TEMPLATES),
        ROOT / "python/rayhelm/api/api_types/table.json": api_types(IN_RULES),
        ROOT / "docs/values.md": reference(),
        **message_classes(),
    }


def _yaml(*documents: Json) -> str:
    # `helm show crds` joins files with nothing between them.
    return yaml.safe_dump_all(documents, sort_keys=False, width=100, explicit_start=True)


def _json(document: Json) -> str:
    return json.dumps(document, indent=2) + "\n"


def stale_files(wanted: dict[Path, bytes], found: Iterable[Path] = ()) -> list[Path]:
    """Those that differ, and those found among generated files that do not belong there."""

    def is_current(path: Path) -> bool:
        if path not in wanted or not path.exists():
            return False
        if path.suffix == ".bz2":
            return holds_the_same(path.read_bytes(), wanted[path])
        return path.read_text() == wanted[path].decode()

    return [path for path in sorted({*wanted, *found}) if not is_current(path)]


def _refresh(wanted: dict[Path, bytes], stale: list[Path], *, check: bool) -> None:
    for path in stale:
        if check:
            print(f"{path.relative_to(ROOT)} is stale. Run ci/generate.", file=sys.stderr)
        elif path in wanted:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(wanted[path])
            print(f"Wrote {path.relative_to(ROOT)}")
        else:
            path.unlink()
            print(f"Removed {path.relative_to(ROOT)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    check = parser.parse_args().check
    texts = {path: text.encode() for path, text in generated_files().items()}
    _refresh(texts, stale_texts := stale_files(texts), check=check)
    # Only now, because the archives hold generated modules.
    code = {CHART / FOLDER / name: content for name, content in carried_code().items()}
    _refresh(code, stale_code := stale_files(code, (CHART / FOLDER).glob("*")), check=check)
    # Last, because it measures all the rest. No archive holds it.
    sizes = {chart_sizes.MODULE: chart_sizes.module_text(CHART).encode()}
    _refresh(sizes, stale_sizes := stale_files(sizes), check=check)
    return 1 if check and (stale_texts or stale_code or stale_sizes) else 0


if __name__ == "__main__":
    sys.exit(main())
