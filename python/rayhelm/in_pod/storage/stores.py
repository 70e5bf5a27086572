"""A claim and a bucket, as files that are written whole."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any


class Claim:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def url(self, key: str) -> str:
        return (self.folder / key).as_uri()

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as file:
            file.write(data)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        (path := self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def read(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def reading(self, key: str) -> IO[bytes]:
        # What is still read is not pruned.
        with suppress(OSError):
            os.utime(self.folder / key)
        return (self.folder / key).open("rb")

    def names(self, folder: str) -> list[str]:
        return [path.name for path in (self.folder / folder).glob("[!.]*")]


class Bucket:
    """With the libraries and the credentials that Ray uses for a `working_dir` there.

    They are imported at the first use, which most workers never come to.
    """

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self._scheme = "azure" if scheme == "az" else scheme
        self._bucket, _, self._prefix = rest.partition("/")

    def url(self, key: str) -> str:
        return f"{self._scheme}://{self._bucket}/{self._prefix}/{key}"

    def write(self, key: str, data: bytes) -> None:
        if self._scheme == "s3":
            # smart_open would make three requests, or need a right on the whole bucket.
            self._client.put_object(Bucket=self._bucket, Key=f"{self._prefix}/{key}", Body=data)
        else:
            with self.writing(key) as file:
                file.write(data)

    def read(self, key: str) -> bytes:
        with self.reading(key) as file:
            return bytes(file.read())

    def writing(self, key: str) -> Any:
        return self._open(key, "wb")

    def reading(self, key: str) -> Any:
        return self._open(key, "rb")

    def names(self, folder: str) -> list[str]:
        """smart_open cannot list."""
        client, prefix = self._client, f"{self._prefix}/{folder}/"
        if self._scheme == "s3":
            lister = client.get_paginator("list_objects_v2")
            pages = lister.paginate(Bucket=self._bucket, Prefix=prefix)
            keys = [each["Key"] for page in pages for each in page.get("Contents", [])]
        elif self._scheme == "gs":
            keys = [blob.name for blob in client.list_blobs(self._bucket, prefix=prefix)]
        else:
            container = client.get_container_client(self._bucket)
            keys = [blob.name for blob in container.list_blobs(name_starts_with=prefix)]
        return [key[len(prefix) :] for key in keys]

    def _open(self, key: str, mode: str) -> Any:
        import smart_open

        return smart_open.open(self.url(key), mode, transport_params={"client": self._client})

    @cached_property
    def _client(self) -> Any:
        if self._scheme == "s3":
            import boto3
            from botocore.config import Config

            patience = Config(connect_timeout=5, read_timeout=30, retries={"max_attempts": 2})
            return boto3.client("s3", config=patience)
        if self._scheme == "gs":
            from google.cloud.storage import Client

            return Client()
        from azure.identity import DefaultAzureCredential
        from azure.storage.blob import BlobServiceClient

        address = f"https://{os.environ['AZURE_STORAGE_ACCOUNT']}.blob.core.windows.net/"
        return BlobServiceClient(address, credential=DefaultAzureCredential())


def open_store(root: str, namespace: str) -> Claim | Bucket:
    return (Bucket if "://" in root else Claim)(f"{root}/{namespace}")


def cause_of(error: Exception) -> str:
    """In one line. smart_open wraps the library's error in a longer one."""
    cause = getattr(error, "backend_error", None) or error.__cause__ or error
    return " ".join(f"{type(cause).__name__}: {cause}".split())[:400].rstrip(".")
