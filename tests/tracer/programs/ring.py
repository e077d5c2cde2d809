"""The ring of ring.cpp, through mpi4py."""

from array import array

from mpi4py import MPI  # type: ignore[import-not-found]

world = MPI.COMM_WORLD
rank, rank_count = world.rank, world.size
send_buffer, recv_buffer = array("i", [rank] * 100), array("i", [0] * 100)
world.Sendrecv([send_buffer, 10, MPI.INT], (rank + 1) % rank_count, recvbuf=[recv_buffer, 10, MPI.INT])
total = recv_buffer[9]

reversed_world = world.Split(0, -rank)
requests = [
    reversed_world.Recv_init([recv_buffer, 25, MPI.INT]),
    reversed_world.Send_init([send_buffer, 25, MPI.INT], (rank_count - rank) % rank_count),
]
for _ in range(3):
    MPI.Prequest.Startall(requests)
    MPI.Request.Waitall(requests)

totals = array("i", [total + recv_buffer[24]] * rank_count)
world.Allgather(MPI.IN_PLACE, totals)
if rank == 0:
    print(sum(totals))
