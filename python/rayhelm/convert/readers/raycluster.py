"""The `cluster.ray.io/v1` RayCluster, of Ray 1.x or of rayhelm, and rayhelm's RayService."""

from rayhelm.api.model import ClusterSettings
from rayhelm.convert.draft import Draft
from rayhelm.convert.fields import Fields
from rayhelm.convert.readers.known_keys import move_known, read_pod_type
from rayhelm.convert.readers.metadata import read_metadata
from rayhelm.convert.readers.pod_types import add_pod_type
from rayhelm.convert.readers.setup_commands import hand_out_setup

NO_DEFAULT_TYPE = "Left out: work goes to the cheapest type that fits. `priority` names a default."


def read_raycluster(manifest: Fields) -> Draft:
    metadata = read_metadata(manifest)
    spec = manifest.section("spec")
    entries = spec.sections("podTypes")
    spec.pop("podTypes", None)
    spec.drop("workerDefaultPodType", NO_DEFAULT_TYPE)
    # The 1.x operator spelled this one with a capital.
    common = [*spec.take_texts("SetupCommands"), *spec.take_texts("setupCommands")]
    head, worker = spec.take_texts("headSetupCommands"), spec.take_texts("workerSetupCommands")
    spec.drop("serving", "Left out: the operator sets it on a RayService's clusters.")
    service = spec.blank()
    spec.move("serve", service)
    draft = Draft(move_known(ClusterSettings, spec), metadata)
    service.move("serve", draft.values)
    for entry in entries:
        name = entry.take_text("name")
        add_pod_type(draft.values, name, read_pod_type(entry))
    hand_out_setup(draft, common, head, worker)
    return draft
