"""Write the CRD, the values schema and the other files that follow from the Python sources."""

import argparse
import json
import sys
from pathlib import Path

import yaml

from rayhelm_ci.common import ROOT
from rayhelm_ci.generate.crd import crd
from rayhelm_ci.generate.reference import reference
from rayhelm_ci.generate.values_schema import values_schema

CHART = ROOT / "charts/rayhelm"
_NOTICE = "# Written by ci/generate from {}.\n"


def generated_files() -> dict[Path, str]:
    definition = yaml.safe_dump(crd(), sort_keys=False, width=100)
    return {
        CHART / "crds/rayclusters.yaml": _NOTICE.format("python/rayhelm/spec/") + definition,
        CHART / "values.schema.json": json.dumps(values_schema(), indent=2) + "\n",
        ROOT / "docs/values.md": reference(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    check = parser.parse_args().check
    stale = {
        path: text
        for path, text in generated_files().items()
        if not path.exists() or path.read_text() != text
    }
    for path, text in stale.items():
        if check:
            print(f"{path.relative_to(ROOT)} is stale. Run ci/generate.", file=sys.stderr)
        else:
            path.write_text(text)
            print(f"Wrote {path.relative_to(ROOT)}")
    return 1 if check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
