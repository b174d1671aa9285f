"""Every timing, each as a ratio to a reference in the same run: `python -m benchmarks.speed`."""

from benchmarks import commands, features, sequence_accuracy, solver, thesis_speed

if __name__ == "__main__":
    commands.main()  # first, as a child's peak memory counts what its parent then held
    sequence_accuracy.print_speed()
    solver.main(everything=True)
    features.main()
    thesis_speed.main()
