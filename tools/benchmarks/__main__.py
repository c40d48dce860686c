"""`python -m benchmarks NAME`. Each module under `commands` is one benchmark."""

from smr_tools.cli import PackageGroup, run_command


def main(arguments: list[str] | None = None) -> None:
    run_command(PackageGroup("benchmarks", "benchmarks.commands"), arguments, "python -m benchmarks")


if __name__ == "__main__":
    main()
