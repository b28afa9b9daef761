"""A campaign's folder, and its record of finished runs.

A campaign is a function of its seed and its outcomes, so it resumes by starting again and finding
the outcomes here. They are listed with the code and files that their runs used, and a campaign is
not resumed once one of those has changed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from hil.errors import BenchError, InputError
from hil.files import write_whole
from hil.recording import folders
from hil.results.provenance import Tested
from hil.tools.stress.outcome import StressOutcome
from hil.tools.stress.record import FAILURES_FOLDER
from hil.tools.trials.listed_files import hash_of
from hil.tools.trials.trial import Trial

LEDGER_FILE, CAMPAIGN_FILE, LOCK_FILE = "runs.jsonl", "campaign.json", ".lock"


class LedgerHeader(BaseModel):
    """What the outcomes depend on, and is known before the first run."""

    format: Literal[1] = 1
    scenario: str  # a hash, as is `code`
    code: str
    seed: int
    bench: str


class _Entry(BaseModel):
    key: str
    outcome: StressOutcome
    tested: Tested | None = None  # on the first entry that can say


class _Files(BaseModel):
    files: list[tuple[str, str]]  # each with its hash


class Ledger:
    def __init__(self, folder: Path, header: LedgerHeader) -> None:
        self.folder, self._path = folder, folder / LEDGER_FILE
        self.outcomes: dict[str, StressOutcome] = {}
        self.tested: Tested | None = None
        self._files: set[tuple[str, str]] = set()
        if not self._path.exists():
            write_whole(self._path, header.model_dump_json() + "\n")
        with self._path.open("r+b") as file:
            whole = 0
            for line in file:
                if line.endswith(b"\n"):
                    whole += len(line)
                    with suppress(ValidationError):  # the header, or damage: that run is repeated
                        entry = _Entry.model_validate_json(line)
                        self.outcomes[entry.key] = entry.outcome
                        self.tested = self.tested or entry.tested
            file.truncate(whole)  # a kill may have cut the last line short
        self.resumed = len(self.outcomes)

    def add(self, key: str, outcome: StressOutcome, trial: Trial) -> None:
        self.add_files(trial.files)  # first, so that no outcome is ever on record without them
        self.outcomes[key] = outcome
        entry = _Entry(key=key, outcome=outcome)
        if self.tested is None and trial.result:
            self.tested = entry.tested = trial.result.tested
        self._append(entry)

    def add_files(self, files: Iterable[tuple[str, str]]) -> None:
        if new := set(files) - self._files:
            self._files |= new
            self._append(_Files(files=sorted(new)))

    def _append(self, line: BaseModel) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(line.model_dump_json() + "\n")


def _changed_file(folder: Path) -> str | None:
    """Name a file that is not as it was when the campaign in `folder` used it."""
    listed: set[tuple[str, str]] = set()
    with (folder / LEDGER_FILE).open("rb") as file:
        for line in file:
            if line.startswith(b'{"files"') and line.endswith(b"\n"):
                try:
                    listed.update(_Files.model_validate_json(line).files)
                except ValidationError:
                    return LEDGER_FILE
    return next((name for name, known in sorted(listed) if hash_of(name) != known), None)


def _header_of(folder: Path) -> LedgerHeader | None:
    with suppress(OSError, ValidationError), (folder / LEDGER_FILE).open("rb") as file:
        return LedgerHeader.model_validate_json(file.readline(10_000))
    return None


def _folder(out: Path | folders.Under, name: str, header: LedgerHeader) -> Path:
    if isinstance(out, folders.Under):
        for ledger in sorted(out.parent.glob(f"stress-*/{LEDGER_FILE}"), reverse=True):
            folder = ledger.parent
            unfinished = _header_of(folder) == header and not (folder / CAMPAIGN_FILE).exists()
            if unfinished and not _changed_file(folder):
                return folder
    elif (out / LEDGER_FILE).exists():
        found = _header_of(out)
        if found and (changed := _changed_file(out)):
            raise InputError(
                f"{out} holds a campaign from before {changed} changed, so its outcomes no longer "
                "count. It is never overwritten; name another folder"
            )
        if found == header:
            return out
        other = [key for key, value in header if found and getattr(found, key) != value]
        raise InputError(
            f"{out} holds a campaign with a different {' and '.join(other) or 'format'}, which is "
            "never overwritten; name another folder"
        )
    elif any((out / each).exists() for each in (FAILURES_FOLDER, CAMPAIGN_FILE)):
        raise InputError(f"{out} holds files that a campaign would overwrite; name another folder")
    return folders.claim(out, f"stress-{name}")


@contextmanager
def opened(out: Path | str | folders.Under, name: str, header: LedgerHeader) -> Iterator[Ledger]:
    """Resume the campaign in `out`, or under it the latest like one that is unfinished."""
    folder = _folder(Path(out) if isinstance(out, str) else out, name, header)
    try:
        with FileLock(folder / LOCK_FILE, timeout=0):
            yield Ledger(folder, header)
    except Timeout:
        raise InputError(f"this campaign is already running, in {folder}") from None
    except OSError as error:
        raise BenchError(f"the campaign in {folder} cannot go on: {error}") from None
