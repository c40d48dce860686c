"""Install archives and backups as files: one folder with a list of checksums, in a compressed tar archive."""

import gzip
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from smr_edge.bundles.bundle import SIGNATURE
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_tools.deploy.install import SUMS, altered, listed_sums, sha256

SUFFIX = ".tar.gz"
_MOST_MEMBERS = 10_000


def check_name(path: Path) -> None:
    if not path.name.endswith(SUFFIX) or path.name.startswith("."):
        raise InputError(f"{path}: the name must read NAME{SUFFIX}")


def _contents(folder: Path) -> list[str]:
    """The files that the list of checksums must cover."""
    names = (
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()
    )
    return sorted(name for name in names if name not in (SUMS, SIGNATURE))


def write_sums(folder: Path) -> None:
    lines = [f"{sha256(folder / name)}  {name}\n" for name in _contents(folder)]
    (folder / SUMS).write_text("".join(lines), encoding="utf-8")


def check_sums(folder: Path, source: Path) -> None:
    """Raise an InputError about `source` unless the folder holds exactly the files that it lists."""
    try:
        listed = listed_sums(folder)
    except (OSError, ValueError):
        raise InputError(f"{source}: has no readable {SUMS}, so smr did not make it") from None
    if unmatched := sorted(listed.keys() ^ set(_contents(folder))):
        cause = "is missing" if unmatched[0] in listed else f"is not listed in {SUMS}"
        raise InputError(f"{source}: {unmatched[0]} {cause}")
    if damaged := altered(folder):
        raise InputError(f"{source}: {damaged[0]} does not match its checksum")


def pack(folder: Path, out: Path, top_name: str, private: bool = False) -> None:
    """Write the folder to `out` as `top_name`. Only its owner can read a private one, packed or unpacked."""
    permitted = 0o700 if private else 0o755

    def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = permitted if member.isdir() else permitted & 0o666
        return member

    with replacing(out) as scratch:
        scratch.touch(permitted & 0o666, exist_ok=False)
        with scratch.open("wb") as file:
            # Wheels and frames are compressed already.
            with tarfile.open(out.name, "w:gz", file, compresslevel=1) as archive:
                archive.add(folder, top_name, filter=as_root)
            file.flush()
            os.fsync(file.fileno())


def unpack(path: Path, into: Path) -> Path:
    """Unpack into an empty folder, check every checksum, and return the archive's top folder.

    Only plain files and folders are taken, whatever the archive's modes, owners and links say.
    """
    try:
        with tarfile.open(path, "r:gz") as archive:
            for count, member in enumerate(archive):
                if count >= _MOST_MEMBERS:
                    raise InputError(f"{path}: holds more than {_MOST_MEMBERS:,} files")
                _extract(archive, member, path, into)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: is not a whole {SUFFIX} archive: {error}") from None
    tops = list(into.iterdir())
    if len(tops) != 1:
        raise InputError(f"{path}: does not hold exactly one folder, so smr did not make it")
    check_sums(tops[0], path)
    return tops[0]


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path, into: Path) -> None:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts or not (member.isreg() or member.isdir()):
        raise InputError(f"{path}: {member.name!r} is not a plain file or folder inside the archive")
    if member.size > shutil.disk_usage(into).free:
        raise InputError(f"{path}: {member.name} needs more room than {into.parent} has")
    if content := archive.extractfile(member):
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        with (into / name).open("wb") as file:
            shutil.copyfileobj(content, file)
