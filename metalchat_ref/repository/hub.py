"""A model on the Hugging Face Hub: a folder whose files arrive when they are first asked for.

The cache is huggingface_hub's, shared with other programs. It is looked into here, because importing that library's
downloader takes longer than reading a small model's weights:

    models--OWNER--NAME/refs/main              the commit that a branch was at
                        snapshots/COMMIT/FILE  complete files only
                        .no_exist/COMMIT/FILE  files that the model is known not to have
                        trees/COMMIT.json      all its files, if some program has listed them
"""

import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from huggingface_hub import constants

from metalchat_ref.errors import InputError
from metalchat_ref.repository.folder import FilesystemRepository, stays_inside

OPTIONAL = ("chat_template.jinja", "generation_config.json")  # another program's cache may not say if these exist


class Unreachable(InputError):
    """A file is not in the cache, and the Hub could not be asked for it."""


class FileSystem(Protocol):
    """A read-only transport, authentication included. Paths are as on the Hub: `OWNER/NAME/resolve/REVISION/FILE`."""

    def exists(self, path: str) -> bool:
        """False only if the file is not there; any other failure is an exception."""

    def copy(self, path: str, destination: Path) -> None:
        """Write the whole file to `destination`, or raise."""


class HuggingFaceRepository(FilesystemRepository):
    """A model by its Hub name, fetched by huggingface_hub or through `filesystem`, into the folder `cache`."""

    revision: str

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        filesystem: FileSystem | None = None,
        cache: str | Path | None = None,
        **format: Any,
    ) -> None:
        revision = revision or "main"
        if not (stays_inside(name) and stays_inside(revision)):
            raise InputError(f"{name!r} at {revision!r} is not a Hub name and a revision")
        if filesystem is not None and cache is None:
            self.scratch = TemporaryDirectory()  # its files may not be the Hub's, so they stay out of the shared cache
            cache = self.scratch.name
        self.cache = Path(cache or constants.HF_HUB_CACHE).expanduser().absolute()
        super().__init__(self.cache / f"models--{name.replace('/', '--')}", **format)
        self.name, self.filesystem = name, filesystem
        self.revision = self.commit(revision)

    def commit(self, revision: str) -> str:
        """The commit that a branch or tag was at when it was cached. All files come from that one."""
        ref = self.path / "refs" / revision
        return ref.read_text().strip() if ref.is_file() else revision

    def find(self, file: str) -> Path | None:
        snapshot = self.path / "snapshots" / self.revision
        if (snapshot / file).is_file():
            return snapshot / file
        if self.known_absent(file) or (file == self.weights and (snapshot / f"{file}.index.json").exists()):
            return None
        try:
            found = self.copy(self.filesystem, file, snapshot / file) if self.filesystem else self.download(file)
        except Unreachable:
            if file not in OPTIONAL or not any(snapshot.glob(f"{self.weights}*")):
                raise
            warnings.warn(f"{self.name} is cached without a {file}, and the Hub cannot be asked for one", stacklevel=1)
            return None
        self.revision = self.commit(self.revision)
        if found is None and snapshot.is_dir():  # not for a name that has given us nothing: it may be a typo
            absent = self.path / ".no_exist" / self.revision / file
            absent.parent.mkdir(parents=True, exist_ok=True)
            absent.touch()
        return found

    def known_absent(self, file: str) -> bool:
        listing = self.path / "trees" / f"{self.revision}.json"
        if listing.exists() and file not in json.loads(listing.read_bytes())["files"]:
            return True
        return (self.path / ".no_exist" / self.revision / file).exists()

    def copy(self, filesystem: FileSystem, file: str, destination: Path) -> Path | None:
        """Fetch a file under a scratch name and rename it, so that an interrupted copy is never taken for the file."""
        source = f"{self.name}/resolve/{self.revision}/{file}"
        if not filesystem.exists(source):
            return None
        destination.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=destination.parent, suffix=".incomplete") as scratch:
            filesystem.copy(source, Path(scratch, "file"))
            return Path(scratch, "file").replace(destination)

    def download(self, file: str) -> Path | None:
        """huggingface_hub brings the token, the progress bar and the rename that makes a file appear whole."""
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision, cache_dir=self.cache))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            cause = f"is gated: accept its terms at https://huggingface.co/{self.name}, then set HF_TOKEN"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            cause = "is neither a folder nor a model on the Hub: check the spelling, or set HF_TOKEN if it is private"
        except errors.RevisionNotFoundError:
            cause = f"has no revision {self.revision}"
        except errors.LocalEntryNotFoundError as error:
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                return None  # a mirror or a proxy says so without the Hub's own header
            why = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"the Hub did not send it: {error.__cause__}"
            raise Unreachable(f"{self.name} is not a folder, its {file} is not in the cache, and {why}") from None
        except (OSError, errors.HTTPError) as error:
            cause = f"could not be downloaded: {file}: {error}"
        raise InputError(f"{self.name} {cause}")
