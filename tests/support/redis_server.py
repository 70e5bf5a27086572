"""A real Redis in a pod, with a password that no shell may touch."""

from support.images import image

PASSWORD = "p@ss 'word' $HOME"


class RedisServer:
    def __init__(self, namespace, name="redis", flags=()):
        self.namespace, self.name = namespace, name
        server = ["redis-server", "--save", "", "--requirepass", PASSWORD, *flags]
        self.ip = namespace.start_pod(name, image("redis"), server)["status"]["podIP"]
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "redis"}}
        namespace.apply({**secret, "stringData": {"password": PASSWORD}})

    def values(self, address=None):
        redis = {"address": address or f"{self.ip}:6379", "passwordSecret": {"name": "redis"}}
        return {"faultTolerance": {"redis": redis}}

    def call(self, *words):
        return self.namespace.exec(self.name, "redis-cli", "--pass", PASSWORD, *words).stdout

    def stored(self):
        return set(self.call("--scan").split())
