"""The pack files of an object store: its own, and hard links to those of a local source.

Git never modifies a pack, so a hard link preserves its objects as a copy does, in no new disk space. A link is *stale*
once the source has replaced that pack. It then occupies space of its own, mostly for objects that no pin needs.

The caller of each function that writes excludes other writers.
"""

import os
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from revtrail.git.command import Git
from revtrail.git.store import ALTERNATES_FILE

_PACK_OPTIONS = ("--quiet", "--non-empty", "--delta-base-offset", "--window=0")
_LINK_PREFIX = "link-"
# The pinned objects of other packs are copied. Git opens every pack to look for a missing object.
MIN_LINKED_PACK_BYTES = 2**20
_MAX_LINK_COUNT = 8
# Each pin of a loose commit writes a pack.
_MAX_OWN_PACK_COUNT = 16
_UNMERGED_PACK_COUNT = 4

# The device and inode numbers, which all hard links to a file share.
type _FileId = tuple[int, int]


def list_packs(store: Git) -> set[Path]:
    return set(store.git_dir.glob("objects/pack/*.pack"))


def list_links(store: Git) -> set[Path]:
    return {pack for pack in list_packs(store) if pack.name.startswith(_LINK_PREFIX)}


def list_stale_links(store: Git) -> set[Path]:
    """Return the links to packs that the source no longer has, and those that an interruption left without an index."""
    links = list_links(store)
    source_packs = _find_linkable_packs(store) if links else {}
    return {link for link in links if _get_file_id(link.stat()) not in source_packs or not _get_index(link).exists()}


def link_source_packs(store: Git) -> None:
    """Link the largest packs of the source, where the file system and the files' permissions allow that."""
    linked_ids = {_get_file_id(link.stat()) for link in list_links(store) if _get_index(link).exists()}
    for file_id, pack in _find_linkable_packs(store).items():
        if file_id not in linked_ids:
            # Not the source's name, which a repack can give to another file while a stale link still has it.
            link = store.git_dir / f"objects/pack/{_LINK_PREFIX}{secrets.token_hex(8)}.pack"
            try:
                link.hardlink_to(pack.resolve())
                _get_index(link).hardlink_to(_get_index(pack).resolve())
            except OSError:
                link.unlink(missing_ok=True)


def _find_linkable_packs(store: Git) -> dict[_FileId, Path]:
    alternates = store.git_dir / ALTERNATES_FILE
    if not alternates.exists():
        return {}
    stat_by_pack = {}
    for pack in Path(os.fsdecode(alternates.read_bytes().removesuffix(b"\n"))).glob("pack/*-*.pack"):
        # A pack with `.mtimes` is a cruft pack, of unreachable objects. A concurrent repack can delete any pack.
        with suppress(OSError):
            if pack.stat().st_size >= MIN_LINKED_PACK_BYTES and not pack.with_suffix(".mtimes").exists():
                stat_by_pack[pack] = pack.stat()
    largest = sorted(stat_by_pack, key=lambda pack: (stat_by_pack[pack].st_size, pack))[-_MAX_LINK_COUNT:]
    return {_get_file_id(stat_by_pack[pack]): pack for pack in largest}


def _get_file_id(stat: os.stat_result) -> _FileId:
    return stat.st_dev, stat.st_ino


def _get_index(pack: Path) -> Path:
    return pack.with_suffix(".idx")


def list_packed_objects(store: Git, pack: Path) -> list[bytes]:
    """Return the hexadecimal ids of the objects in `pack`, or none if it has no index."""
    if not _get_index(pack).exists():
        return []
    with store.stream_output("show-index", stdin=_get_index(pack).read_bytes()) as lines:
        return [line.split()[1] for line in lines]


def replace_packs(
    store: Git, old_packs: Collection[Path], id_lines: bytes, *options: str, kept_packs: Iterable[Path] = ()
) -> None:
    """Pack the objects in `id_lines` that are in none of `kept_packs`, and then delete `old_packs`."""
    keep_options = (f"--keep-pack={pack.name}" for pack in kept_packs)
    base_name = str(store.git_dir / "objects/pack/pack")
    output = store.run_command("pack-objects", *_PACK_OPTIONS, *options, *keep_options, base_name, stdin=id_lines)
    for pack in old_packs:
        if pack.stem != f"pack-{output.decode().strip()}":
            # The index first, so that git never finds an index without its pack.
            _get_index(pack).unlink(missing_ok=True)
            for file in list(pack.parent.glob(f"{pack.stem}.*")):
                file.unlink(missing_ok=True)


def merge_small_packs(store: Git) -> None:
    """Keep the number of packs other than links at most `_MAX_OWN_PACK_COUNT`."""
    packs = sorted(list_packs(store) - list_links(store), key=lambda pack: pack.stat().st_size)
    if len(packs) > _MAX_OWN_PACK_COUNT:
        small_packs = packs[:-_UNMERGED_PACK_COUNT]
        object_ids = (object_id for pack in small_packs for object_id in list_packed_objects(store, pack))
        replace_packs(store, small_packs, b"".join(object_id + b"\n" for object_id in object_ids))
