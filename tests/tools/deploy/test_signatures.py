"""Signed archives, on a small stand-in for one. tests/install has the real archive and installer."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest

from smr_edge.config.loading import shipped
from smr_tools.deploy.packing import pack, write_sums

INSTALLER = "import pathlib; pathlib.Path('installed').touch()"


@pytest.fixture
def signed(smr, tmp_path, monkeypatch):
    """The unpacked copy of box.tar.gz, which the trusted key `site` has signed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMR_STATE_DIR", "root/var/lib/smr-edge")
    shutil.copytree(shipped("models", "fuel-uo2"), "source/config/models/1-fuel")
    (tmp_path / "source/install.py").write_text(INSTALLER)
    write_sums(tmp_path / "source")
    pack(tmp_path / "source", tmp_path / "box.tar.gz", "box")
    smr("key", "new", "site")
    smr("key", "trust", "site.pub")
    assert "is not signed" in smr("install", "box.tar.gz", "--root", "root").err
    assert smr("sign", "box.tar.gz", "--key", "site.key").status == 0
    shutil.unpack_archive("box.tar.gz", tmp_path)
    return tmp_path / "box"


def test_a_signed_archive_installs_and_its_bundles_are_signed_too(smr, signed, tmp_path):
    assert not (tmp_path / "installed").exists()
    assert smr("install", "box.tar.gz", "--root", "root").out == "Signed by site.\n"
    assert (tmp_path / "installed").exists()
    assert "signed by site" in smr("verify", signed / "config/models/1-fuel").out


@pytest.mark.parametrize(
    ("name", "sums_redone", "cause"),
    [
        ("install.py", True, "has been changed since site signed it"),
        ("install.py", False, "install.py does not match its checksum"),
        ("argparse.py", False, "argparse.py is not listed"),
        ("signature.json", False, "signature.json is unreadable"),
    ],
)
def test_none_of_an_edited_archive_runs(smr, signed, tmp_path, name, sums_redone, cause):
    (signed / name).write_text(f"{INSTALLER}  # edited")
    if sums_redone:
        write_sums(signed)
    pack(signed, tmp_path / "box.tar.gz", "box")
    assert cause in smr("install", "box.tar.gz", "--root", "root").err
    assert not (tmp_path / "installed").exists()


def test_a_damaged_key_file_does_not_lift_the_checks(smr, signed, tmp_path):
    (tmp_path / "root/var/lib/smr-edge/trusted-keys/site.pub").write_bytes(b"")
    assert "is not trusted" in smr("install", "box.tar.gz", "--root", "root").err
    assert "unusable" in smr("key", "list").out


@pytest.mark.parametrize(("name", "kind"), [("../outside", tarfile.REGTYPE), ("box/link", tarfile.SYMTYPE)])
def test_only_plain_files_inside_the_archive_are_unpacked(smr, tmp_path, name, kind):
    member = tarfile.TarInfo(name)
    member.type = kind
    with tarfile.open(tmp_path / "odd.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    refused = smr("restore", tmp_path / "odd.tar.gz", tmp_path / "config", "--state-dir", tmp_path / "state")
    assert refused.status == 2 and "is not a plain file" in refused.err
    assert [path.name for path in tmp_path.iterdir()] == ["odd.tar.gz"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_openssl_makes_the_same_signature_with_an_encrypted_key(smr, signed, tmp_path):
    (tmp_path / "words").write_text("four plain words here\n")
    smr("key", "new", "locked", "--passphrase-file", "words")
    bundle = signed / "config/models/1-fuel"
    assert "needs its passphrase" in smr("sign", bundle, "--key", "locked.key").err
    assert "not a public Ed25519 key" in smr("key", "trust", "locked.key").err
    smr("sign", bundle, "--key", "locked.key", "--passphrase-file", "words")
    (tmp_path / "message").write_bytes(b"smr-edge manifest.json\n" + (bundle / "manifest.json").read_bytes())
    command = "openssl pkeyutl -sign -rawin -inkey locked.key -passin file:words -in message"
    theirs = subprocess.check_output(command.split())
    assert json.loads((bundle / "signature.json").read_text())["signature"] == theirs.hex()
