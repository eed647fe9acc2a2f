"""The last rank of main.go's job. It draws the plate into the file that it is given."""
import sys

import numpy as np
from matplotlib.figure import Figure
from mpi4py import MPI

SIDE = 41

world = MPI.COMM_WORLD
me = world.rank
world.Split(MPI.UNDEFINED)  # the solvers get a communicator of their own

# The calls with capitals pass plain buffers. The others pickle, which Go cannot read.
world.Bcast(np.array([SIDE], dtype=np.int64), root=me)
counts = np.zeros(world.size, dtype=np.int64)
world.Gather(MPI.IN_PLACE, counts, root=me)
plate = np.empty((SIDE, SIDE))
world.Gatherv(MPI.IN_PLACE, [plate, counts.tolist()], root=me)

figure = Figure()
axes = figure.subplots()
figure.colorbar(axes.imshow(plate, cmap="inferno"), label="degrees")
figure.savefig(sys.argv[1])
print(f"the centre is at {plate[SIDE // 2, SIDE // 2]:.1f} degrees")
