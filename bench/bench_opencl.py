"""What tracing adds to an OpenCL kernel launch, on PoCL, as a share of the launch itself."""

import os
from pathlib import Path

import measure

ROUNDS = 7


def main() -> None:
    measure.start("OpenCL: host time per kernel launch")
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    program = measure.WORK / "opencl_loop"
    measure.run(["gcc", "-O2", Path(__file__).resolve().with_name("opencl_loop.c"), "-o", program,
                 "-lOpenCL"])
    profile: list[str | Path] = [measure.SONDE, "profile", "--force-overwrite", "-o", "cl.sonde"]
    times = measure.interleave({
        "untraced": lambda: float(measure.run([program]).output),
        "-t opencl": lambda: float(measure.run([*profile, "-t", "opencl", program]).output),
        "all collectors": lambda: float(measure.run([*profile, program]).output),
    }, ROUNDS)
    medians = {name: measure.show(name, values, "ns") for name, values in times.items()}
    measure.target("added time / untraced time", medians["-t opencl"] / medians["untraced"] - 1, 1)
    measure.finish()


if __name__ == "__main__":
    main()
