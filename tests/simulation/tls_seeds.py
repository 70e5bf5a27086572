"""The clusters' story with `tls`: it goes on and off, and authorities change or are deleted."""

from rayhelm.api import labels
from rayhelm.certificates import files_in
from simulation.seeds import PERIODS, Story
from simulation.world import World
from support.authorities import authority_secret

_SETTINGS = [True, True, {"existingSecret": "ours"}, {"existingSecret": "ours", "days": 30}]


def play(seed):
    with World(seed, PERIODS) as world:
        TlsStory(world).play()
        return world.checks.trace.hexdigest()


def delete_secret(world, namespace, name):
    if world.api.get("secrets", namespace, name):
        world.api.delete("secrets", namespace, name)


def give_authority(world, namespace, days=90):
    delete_secret(world, namespace, "ours")
    world.api.create("secrets", authority_secret("ours", world.now, days, namespace=namespace))


class TlsStory(Story):
    def add_clusters(self):
        for namespace in "ab":
            give_authority(self.world, namespace)
        super().add_clusters()

    def first_spec(self):
        return super().first_spec() | {"tls": self.random.choice(_SETTINGS)}

    def own_events(self):
        return [self.switch_tls, self.replace_authority, self.delete_certificates]

    def switch_tls(self, cluster):
        cluster.edit(tls=self.random.choice([None, *_SETTINGS]))

    def replace_authority(self, cluster):
        give_authority(self.world, cluster.namespace)

    def delete_certificates(self, cluster):
        name = self.random.choice([labels.tls_secret_name, labels.authority_secret_name])
        for pod in cluster.pods:
            pod.is_harmed = True
        delete_secret(self.world, cluster.namespace, name(cluster.name))

    def give_up_a_lost_token(self, cluster):
        """And likewise a head whose Secrets were both lost before an operator could restore one."""
        super().give_up_a_lost_token(cluster)
        names = labels.tls_secret_name(cluster.name), labels.authority_secret_name(cluster.name)
        ready = cluster.status.condition("Ready")
        is_lost = not any(self.world.api.get("secrets", cluster.namespace, x) for x in names)
        if cluster.head and is_lost and ready and "delete the head's pod" in ready.message:
            cluster.delete_pod(cluster.head)

    def what_is_wrong(self, cluster):
        if wrong := super().what_is_wrong(cluster):
            return wrong
        settings, identity, api = cluster.spec.get("tls"), cluster.head.identity, self.world.api
        if bool(settings) != bool(identity) or bool(settings) != bool(cluster.status.tls):
            return "TLS is not as the spec asks"
        if isinstance(settings, dict):
            own = files_in(api.get("secrets", cluster.namespace, "ours"))
            if identity.trusted != own["tls.crt"]:
                return "the head trusts an earlier authority"
        clients = files_in(
            api.get("secrets", cluster.namespace, labels.tls_secret_name(cluster.name))
        )
        if settings and clients.get("ca.crt") != identity.trusted:
            return "the clients' Secret is not the head's"
        return None

    def clean_up(self):
        for namespace in "ab":
            delete_secret(self.world, namespace, "ours")
        super().clean_up()
