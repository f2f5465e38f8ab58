"""Prints the seconds that OpenMM takes for a step of a box of water. The arguments are its side and the precision."""

import importlib
import math
import sys
import time

# OpenMM is optional, and has no type annotations.
mm = importlib.import_module("openmm")
app = importlib.import_module("openmm.app")

STEPS = 1000


def main(side: float, precision: str) -> None:
    force_field = app.ForceField("tip3p.xml")
    water = app.Modeller(app.Topology(), [])
    water.addSolvent(force_field, boxSize=mm.Vec3(side, side, side))
    system = force_field.createSystem(water.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)
    integrator = mm.LangevinMiddleIntegrator(300, 1, 0.001)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName("OpenCL"), {"Precision": precision})
    reference = mm.Context(system, mm.VerletIntegrator(0.001), mm.Platform.getPlatformByName("Reference"))

    context.setPositions(water.positions)
    integrator.step(STEPS // 4)
    context.getState(getEnergy=True)
    start = time.perf_counter()
    integrator.step(STEPS)
    state = context.getState(getEnergy=True, getPositions=True)
    seconds = time.perf_counter() - start

    reference.setPositions(state.getPositions())
    ratio = state.getPotentialEnergy() / reference.getState(getEnergy=True).getPotentialEnergy()
    if not math.isclose(ratio, 1, rel_tol=1e-3):
        sys.exit(f"the energy is {ratio} times that on the CPU")
    print(seconds / STEPS)


main(float(sys.argv[1]), sys.argv[2])
