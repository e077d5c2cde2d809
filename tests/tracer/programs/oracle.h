/* The test oracle: each rank logs messages to `expected.RANK`, as lines of `SENDER RECEIVER KIND BYTES`.
 *
 * Every element of a message is its sender's world rank. A receiver therefore determines the sender and the size
 * without the functions that the tracer uses to translate ranks and to query datatypes.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_COUNT = 1 << 16 };

static int world_rank, world_size, send_buffer[MAX_COUNT];
static FILE *log_file;

static inline void open_oracle(MPI_Comm world) {
    char name[32];
    MPI_Comm_rank(world, &world_rank);
    MPI_Comm_size(world, &world_size);
    snprintf(name, sizeof name, "expected.%d", world_rank);
    log_file = fopen(name, "w");
    for (int index = 0; index < MAX_COUNT; index++) send_buffer[index] = world_rank;
}

static inline void log_message(int sender, int receiver, const char *kind, long bytes) {
    fprintf(log_file, "%d %d %s %ld\n", sender, receiver, kind, bytes);
}

static inline void log_received_message(const int *message, MPI_Status *status) {
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    log_message(message[0], world_rank, "p2p", bytes);
}

/* Receives the next message with `tag` from any source, and logs it. */
static inline void receive_message(MPI_Comm comm, int tag) {
    int *recv_buffer = malloc(sizeof send_buffer);
    MPI_Status status;
    MPI_Recv(recv_buffer, MAX_COUNT, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status);
    log_received_message(recv_buffer, &status);
    free(recv_buffer);
}

/* Returns the own rank in `comm` plus `offset`, modulo the size. */
static inline int shift_rank(MPI_Comm comm, int offset) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    return (rank + offset + size) % size;
}

/* Sends one message to `dest`, and receives one. */
static inline void exchange_message(MPI_Comm comm, int dest, int count, MPI_Datatype type, int tag) {
    MPI_Request request;
    MPI_Isend(send_buffer, count, type, dest, tag, comm, &request);
    receive_message(comm, tag);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
