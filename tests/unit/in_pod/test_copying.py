"""Both ends of `rayhelm cp`, joined without a pod."""

import io
import os
import random
import tarfile

import pytest

from rayhelm.in_pod.copying import pack, place_for, unpack

NAMES = ["a", "-rf", "two words", "größe", "$(x)", "line\nbreak", ".hidden", "x" * 200]


def copy(source, destination, cut=None):
    stream, notes = io.BytesIO(), []
    pack(source, stream, notes.append)
    unpack(io.BytesIO(stream.getvalue()[:cut]), destination, notes.append)
    return notes


def content(root):
    def of(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))

    return {path.relative_to(root): of(path) for path in root.rglob("*")}


@pytest.mark.parametrize("seed", range(20))
def test_a_folder_arrives_as_it_is(tmp_path, seed):
    dice, folders, files = random.Random(seed), [tmp_path / "source"], []
    folders[0].mkdir()
    for number in range(30):
        path = dice.choice(folders[:4]) / f"{dice.choice(NAMES)}{number}"
        match dice.choice(["folder", "file", "file", "link", "hard link"]):
            case "folder":
                path.mkdir()
                folders.append(path)
            case "link":
                path.symlink_to(dice.choice(["..", "/etc", "nowhere"]))
            case "hard link" if files:
                path.hardlink_to(dice.choice(files))
            case _:
                path.write_bytes(dice.randbytes(dice.choice([0, 1, 512, 300_000])))
                path.chmod(dice.choice([0o644, 0o755]))
                files.append(path)

    for _ in range(2):
        assert copy(folders[0], tmp_path / "copy") == []
        assert content(tmp_path / "copy") == content(folders[0])


def test_a_copy_that_breaks_off_leaves_the_old_file(tmp_path):
    (tmp_path / "new").write_bytes(bytes(1_000_000))
    (tmp_path / "old").write_text("kept")
    with pytest.raises(tarfile.ReadError):
        copy(tmp_path / "new", tmp_path / "old", cut=500_000)
    assert ((tmp_path / "old").read_text(), len(list(tmp_path.iterdir()))) == ("kept", 2)


def test_what_is_no_file_is_named(tmp_path):
    (tmp_path / "source").mkdir()
    os.mkfifo(tmp_path / "source/pipe")
    assert copy(tmp_path / "source", tmp_path / "copy") == ["Left out ./pipe, which is no file."]


def test_nothing_lands_outside_the_destination(tmp_path):
    outside, destination = tmp_path / "outside", tmp_path / "copy"
    outside.mkdir()
    destination.mkdir()
    (destination / "earlier").symlink_to(outside)
    stream, notes = io.BytesIO(), []
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name in (".", "link", "link/link"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(outside)
            archive.addfile(link)
        for name in ("../outside/a", f"{outside}/b", "earlier/c", ".."):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())

    unpack(io.BytesIO(stream.getvalue()), destination, notes.append)

    assert (list(outside.iterdir()), len(notes), destination.is_symlink()) == ([], 6, False)


def test_the_destination_is_chosen_as_by_cp(tmp_path):
    assert place_for("a", str(tmp_path)) == tmp_path / "a"
    assert place_for("a", f"{tmp_path}/b") == tmp_path / "b"
    assert place_for("a", f"{tmp_path}/c/d/") == tmp_path / "c/d/a"
