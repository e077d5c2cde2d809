/* Every neighborhood collective, on each kind of topology. The receivers log the blocks that arrive. */
#include <string.h>

#include "oracle.h"
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT_INIT(name) MPIX_Neighbor_##name##_init
#else
#define PERSISTENT_INIT(name) MPI_Neighbor_##name##_init
#endif

enum { MAX_DEGREE = 4, BLOCK_CAPACITY = 32, UNWRITTEN = -1 };

static int recv_buffer[MAX_DEGREE * BLOCK_CAPACITY];

/* Blocks are `stride` elements apart, and end at the first unwritten element. */
static void log_received_blocks(int stride) {
    for (int *block = recv_buffer; block < recv_buffer + MAX_DEGREE * stride; block += stride) {
        int count = 0;
        while (count < stride && block[count] != UNWRITTEN) count++;
        if (count > 0) log_message(block[0], world_rank, "collective", 4 * count);
    }
}

#define CALL_AND_LOG(stride, call) \
    (memset(recv_buffer, UNWRITTEN, sizeof recv_buffer), call, log_received_blocks(stride))
#define WAIT_REQUEST MPI_Wait(&request, MPI_STATUS_IGNORE)
#define CALL_ALL_FORMS(name, stride, ...)                                                                             \
    CALL_AND_LOG(stride, MPI_Neighbor_##name(__VA_ARGS__, comm));                                                     \
    CALL_AND_LOG(stride, (MPI_Ineighbor_##name(__VA_ARGS__, comm, &request), WAIT_REQUEST));                          \
    PERSISTENT_INIT(name)(__VA_ARGS__, comm, MPI_INFO_NULL, &request);                                                \
    for (int repetition = 0; repetition < 2; repetition++) CALL_AND_LOG(stride, (MPI_Start(&request), WAIT_REQUEST)); \
    MPI_Request_free(&request)

/* The block for neighbor i has `send_counts[i]` elements, and the one from neighbor i has `recv_counts[i]`. */
static void call_all_collectives(MPI_Comm comm, const int *send_counts, const int *recv_counts) {
    int uniform_counts[MAX_DEGREE] = {5, 5, 5, 5},
        offsets[MAX_DEGREE] = {0, BLOCK_CAPACITY, 2 * BLOCK_CAPACITY, 3 * BLOCK_CAPACITY};
    MPI_Aint byte_offsets[MAX_DEGREE] = {0, 4 * BLOCK_CAPACITY, 8 * BLOCK_CAPACITY, 12 * BLOCK_CAPACITY};
    MPI_Datatype types[MAX_DEGREE] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    MPI_Request request;
    CALL_ALL_FORMS(allgather, 2, send_buffer, 2, MPI_INT, recv_buffer, 2, MPI_INT);
    CALL_ALL_FORMS(alltoall, 3, send_buffer, 3, MPI_INT, recv_buffer, 3, MPI_INT);
    CALL_ALL_FORMS(allgatherv, BLOCK_CAPACITY, send_buffer, 5, MPI_INT, recv_buffer, uniform_counts, offsets, MPI_INT);
    CALL_ALL_FORMS(alltoallv, BLOCK_CAPACITY, send_buffer, send_counts, offsets, MPI_INT, recv_buffer, recv_counts,
                   offsets, MPI_INT);
    CALL_ALL_FORMS(alltoallw, BLOCK_CAPACITY, send_buffer, send_counts, byte_offsets, types, recv_buffer, recv_counts,
                   byte_offsets, types);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    open_oracle(MPI_COMM_WORLD);
    MPI_Comm reversed, comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);

    MPI_Cart_create(reversed, 2, (int[]){world_size / 2, 2}, (int[]){0, 0}, 0, &comm);
    call_all_collectives(comm, (int[]){7, 8, 9, 10}, (int[]){8, 7, 10, 9});

    int sources[] = {shift_rank(reversed, -1), shift_rank(reversed, -2)},
        destinations[] = {shift_rank(reversed, 1), shift_rank(reversed, 2)};
    MPI_Dist_graph_create_adjacent(reversed, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                   0, &comm);
    call_all_collectives(comm, (int[]){11, 12}, (int[]){11, 12});

    int edge_ends[world_size], edges[2 * world_size];
    for (int rank = 0; rank < world_size; rank++) {
        edge_ends[rank] = 2 * rank + 2;
        edges[2 * rank] = (rank + 1) % world_size, edges[2 * rank + 1] = (rank + world_size - 1) % world_size;
    }
    MPI_Graph_create(reversed, world_size, edge_ends, edges, 0, &comm);
    call_all_collectives(comm, (int[]){13, 14}, (int[]){14, 13});
    return MPI_Finalize();
}
