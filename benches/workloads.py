"""Sets up the MPI programs and the generated dumps that several benchmarks use."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from common import BINARY_DIRECTORY, TESTBED_DIRECTORY, run_command

LAMMPS_EXAMPLES_DIRECTORY = Path("/usr/share/lammps/examples")
HPCC_EXAMPLE_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def compile_mpi_program(source_file: Path, directory: Path) -> None:
    """Compiles with Open MPI. The executable is in `directory`, named after the stem of `source_file`."""
    run_command(["mpicc.openmpi", "-O2", source_file, "-o", directory / source_file.stem])


def generate_dumps(dump_directory: Path, rank_count: int) -> None:
    """Writes the dumps of a synthetic run."""
    run_command([BINARY_DIRECTORY / "examples" / "tracer-dumps", dump_directory, rank_count])


def create_openfoam_case(directory: Path, tutorial: str, decomposition: Sequence[int], step_count: int) -> None:
    """Sets up `tutorial`, with the number of subdomains along x, y and z in `decomposition`."""
    run_command([TESTBED_DIRECTORY / "foam-case", tutorial, directory, *decomposition, step_count])


def create_lammps_case(directory: Path, example: str, step_count: int) -> list[str]:
    """Copies a LAMMPS example to `directory`, sets its number of steps, and returns the command that runs it."""
    shutil.copytree(LAMMPS_EXAMPLES_DIRECTORY / example, directory, dirs_exist_ok=True)
    script = directory / f"in.{example}"
    script.write_text(re.sub(r"^run\s+\d+", f"run {step_count}", script.read_text(), flags=re.MULTILINE))
    return ["lmp", "-in", script.name]


def create_hpcc_case(directory: Path, process_grid: tuple[int, int]) -> list[str]:
    """Writes HPCC's example input for a P x Q `process_grid`, and returns the command that runs it."""
    text = HPCC_EXAMPLE_INPUT.read_text()
    for parameter, value in zip(("Ps", "Qs"), process_grid, strict=True):
        text = re.sub(rf"^\d+(?=\s+{parameter}$)", str(value), text, flags=re.MULTILINE)
    (directory / "hpccinf.txt").write_text(text)
    return ["hpcc"]
