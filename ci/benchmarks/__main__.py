"""`python -m ci.benchmarks [NAME...]`: print each figure beside its target; exit 1 on a miss."""

import importlib
import subprocess
import sys
from pathlib import Path


def main(names: list[str]) -> int:
    known = sorted(
        path.stem
        for path in Path(__file__).parent.glob("[!_]*.py")
        if "\ndef measure(" in path.read_text()
    )
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are: {', '.join(known)}", file=sys.stderr)
        return 2
    if len(names) == 1:
        return show(names[0])
    # Each has a process of its own, or it would inherit the peak memory of those before it.
    command = [sys.executable, "-m", "ci.benchmarks"]
    return max(abs(subprocess.call([*command, name])) for name in names or known)


def show(name: str) -> int:
    print(name, flush=True)
    missed = 0
    for figure in importlib.import_module(f"ci.benchmarks.{name}").measure():
        missed += not figure.met
        status = "" if not figure.target else "met" if figure.met else "MISSED"
        print(
            f"  {figure.name:<62}{figure.value:>9.4g} {figure.unit:<3}"
            f"{figure.target:>9} {status:<7}{figure.detail}",
            flush=True,
        )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
