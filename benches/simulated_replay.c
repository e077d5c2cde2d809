/* Replays traffic under SimGrid's smpirun, and prints the simulated time in seconds.
 *
 *     smpirun ... replay FILE
 *
 * FILE has one line "SENDER RECEIVER BYTES MESSAGES" per flow. A flow with MESSAGES = 0 is one nonblocking send, and
 * all of those start together, as in a halo exchange. Any other flow is split into MESSAGES equal messages, which its
 * sender sends synchronously, round-robin over its flows.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* One buffer serves every message, since the contents do not matter. */
#define BUFFER_BYTES (1 << 27)

typedef struct {
    int sender, receiver;
    long byte_count, message_count;
} Flow;

static int read_flow(FILE *file, Flow *flow) {
    return fscanf(file, "%d %d %ld %ld", &flow->sender, &flow->receiver, &flow->byte_count, &flow->message_count) == 4;
}

static void send_round_robin(const char *buffer, const Flow *flows, int flow_count) {
    long round_count = 0;
    for (const Flow *flow = flows; flow < flows + flow_count; flow++)
        if (flow->message_count > round_count) round_count = flow->message_count;
    for (long round = 0; round < round_count; round++)
        for (const Flow *flow = flows; flow < flows + flow_count; flow++)
            if (round < flow->message_count)
                MPI_Ssend(buffer, flow->byte_count / flow->message_count, MPI_BYTE, flow->receiver, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, rank_count;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    FILE *file = fopen(argv[1], "r");
    char *buffer = SMPI_SHARED_MALLOC(BUFFER_BYTES);
    Flow flow, *synchronous_flows = malloc(rank_count * sizeof *synchronous_flows);
    MPI_Request *requests = NULL;
    int synchronous_count = 0, request_count = 0;
    while (read_flow(file, &flow)) {
        if (flow.sender != rank && flow.receiver != rank) continue;
        long message_count = flow.message_count > 0 ? flow.message_count : 1;
        long message_bytes = flow.byte_count / message_count;
        requests = realloc(requests, (request_count + message_count) * sizeof *requests);
        if (flow.receiver == rank) {
            for (long message = 0; message < message_count; message++)
                MPI_Irecv(buffer, message_bytes, MPI_BYTE, flow.sender, 0, MPI_COMM_WORLD, &requests[request_count++]);
        } else if (flow.message_count == 0) {
            MPI_Isend(buffer, message_bytes, MPI_BYTE, flow.receiver, 0, MPI_COMM_WORLD, &requests[request_count++]);
        } else {
            synchronous_flows[synchronous_count++] = flow;
        }
    }
    fclose(file);

    send_round_robin(buffer, synchronous_flows, synchronous_count);
    MPI_Waitall(request_count, requests, MPI_STATUSES_IGNORE);

    double finish_time = MPI_Wtime(), max_finish_time;
    MPI_Reduce(&finish_time, &max_finish_time, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%.9f\n", max_finish_time);
    MPI_Finalize();
    return 0;
}
