"""What tracing adds to an OpenCL launch on PoCL, and to a marker. These have no open peer."""

import os

import measure

ROUNDS = 7
PROFILE: measure.Command = [measure.SONDE, "profile", "--force-overwrite", "-o", "devices.sonde"]


def compare_loop(name: str, title: str) -> None:
    """The loop prints its own time per turn."""
    program = measure.WORK / name
    measure.run(["gcc", "-O2", "-I", measure.ROOT / "include", measure.ROOT / f"bench/{name}.c",
                 "-o", program, "-Wl,--as-needed", "-lOpenCL"])
    times = measure.interleave({
        "alone": lambda: float(measure.run([program]).output),
        "profiled": lambda: float(measure.run([*PROFILE, program]).output),
    }, ROUNDS)
    for how, values in times.items():
        measure.show(f"{title}, {how}", values, "ns")


def compare_clpeak() -> None:
    clpeak = ["clpeak", "--kernel-latency"]
    measure.run(clpeak)  # PoCL compiles the kernels once.
    times = measure.interleave({
        "alone": lambda: measure.run(clpeak).seconds,
        "profiled": lambda: measure.run([*PROFILE, *clpeak]).seconds,
    }, ROUNDS)
    for how, values in times.items():
        measure.show(f"clpeak --kernel-latency, {how}", values, "s")


def main() -> None:
    measure.start("OpenCL and markers")
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    compare_loop("opencl_loop", "host time per kernel")
    compare_loop("marker_loop", "push and pop")
    compare_clpeak()
    measure.finish()


if __name__ == "__main__":
    main()
