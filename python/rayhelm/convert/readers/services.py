"""Folds a Service of the head into `headService` and `headServicePorts`."""

from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import RAY_PORTS
from rayhelm.convert.report import NEEDLESS

_RUN_CODE = {"gcs", "dashboard", "client"}


def read_head_service(service: Fields, values: Fields) -> None:
    service.omit("apiVersion", "kind")
    metadata, spec = service.section("metadata"), service.section("spec")
    metadata.drop("name", "The head's Service is now named <cluster>-ray-head.")
    metadata.omit("namespace")
    spec.omit("selector")
    for key in list(annotations := metadata.section("annotations")):
        annotations.move(key, values.made("headService", "annotations"))
    ports = spec.sections("ports")
    reached = {_port_role(port.get("targetPort", port.get("port"))) for port in ports}
    if ports and spec.get("type", "ClusterIP") != "ClusterIP" and not reached & _RUN_CODE:
        spec.drop(
            "type",
            "Left out: on the head's one Service it would also expose the dashboard and Ray "
            "Client. Keep this Service as a manifest of your own.",
        )
    if "type" in spec:
        spec.move("type", values.made("headService"))
    for port in ports:
        add_service_port(values, port.clone())
    spec.pop("ports", None)


def _port_role(port: object) -> str | None:
    return next((name for number, name in RAY_PORTS.items() if str(number) == str(port)), None)


def add_service_port(values: Fields, port: Fields) -> None:
    port.omit_defaults({"protocol": "TCP", "targetPort": port.get("port")})
    ports = values.sections("headServicePorts")
    number, role = port.get("port"), _port_role(port.get("port"))
    repeated = any(other.get("port") == number for other in ports)
    if repeated or (role and role != "gcs" and set(port) <= {"name", "port"}):
        values.report.note(NEEDLESS, port.place)
        return
    name = str(role or port.get("name") or f"port-{number}")
    if any(other.get("name") == name for other in ports):
        name = f"port-{number}"
    if port.get("name", name) != name:
        port.note("name", f"The port is now named {name}.")
    port["name"] = name
    values.put("headServicePorts", [*ports, port], port.place)
