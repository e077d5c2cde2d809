// A ring: 40 bytes to the next rank, three persistent sends of 100 bytes to the previous one, and an in-place
// Allgather. Before those, an error handler throws an exception through the tracer.
#include <mpi.h>

#include <iostream>
#include <numeric>
#include <vector>

struct MpiError {};

static void throw_on_error(MPI_Comm *, int *, ...) { throw MpiError(); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, rank_count;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    std::vector<int> send_buffer(100, rank), recv_buffer(100);

    MPI_Comm reversed;
    MPI_Errhandler handler;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_create_errhandler(throw_on_error, &handler);
    MPI_Comm_set_errhandler(reversed, handler);
    try {
        MPI_Send(send_buffer.data(), 1, MPI_INT, rank_count, 0, reversed);
        return 1;
    } catch (MpiError) {
    }

    MPI_Sendrecv(send_buffer.data(), 10, MPI_INT, (rank + 1) % rank_count, 0, recv_buffer.data(), 10, MPI_INT,
                 MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int total = recv_buffer[9];

    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(recv_buffer.data(), 25, MPI_INT, MPI_ANY_SOURCE, 0, reversed, &requests[0]);
    MPI_Send_init(send_buffer.data(), 25, MPI_INT, (rank_count - rank) % rank_count, 0, reversed, &requests[1]);
    for (int repetition = 0; repetition < 3; repetition++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }

    std::vector<int> totals(rank_count, total + recv_buffer[24]);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, totals.data(), 1, MPI_INT, MPI_COMM_WORLD);
    if (rank == 0) std::cout << std::accumulate(totals.begin(), totals.end(), 0) << "\n";
    return MPI_Finalize();
}
