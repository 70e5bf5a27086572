"""Authorities, as users bring them."""

from base64 import b64encode

from rayhelm.certificates import Authority, key_text


def authority_secret(name, now, days=90, files=("tls.crt", "tls.key"), **metadata):
    made = Authority.new("Team", now, now + days * 86400)
    texts = dict(zip(files, (made.trusted, key_text(made.key)), strict=True))
    data = {key: b64encode(text).decode() for key, text in texts.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, **metadata},
        "data": data,
    }
