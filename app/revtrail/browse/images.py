"""The media types of a repository's images, and their data URLs."""

import base64
import posixpath

from revtrail.browse.symlinks import follow_symlinks
from revtrail.cache import cache_in_memory
from revtrail.git.command import Git
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object

MAX_INLINE_IMAGE_BYTES = 256 * 1024
_RASTER_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}


def get_image_type(path: str) -> str | None:
    """Return the media type of a raster image, or None. SVG is excluded, because as a document it can run scripts."""
    return _RASTER_TYPES.get(posixpath.splitext(path)[1].lower())


def build_data_url(git: Git, root_tree_id: str, path: str) -> str | None:
    """Return the `src` of an `<img>` for `path`, or None if it is not an image, is unavailable or is too large.

    SVG is included: in an `<img>` it runs no script and loads no resource, and a data URL never has the site's origin.
    """
    media_type = "image/svg+xml" if path.lower().endswith(".svg") else get_image_type(path)
    target = follow_symlinks(git, root_tree_id, path) if media_type else None
    if not media_type or not target or not target.entry.is_file:
        return None
    try:
        return _load_data_url(git, target.entry.id, media_type)
    except MissingObjectError, ObjectTooLargeError:
        return None


@cache_in_memory(len)
def _load_data_url(git: Git, blob_id: str, media_type: str) -> str:
    content = read_object(git, blob_id, MAX_INLINE_IMAGE_BYTES).data
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
