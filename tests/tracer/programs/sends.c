/* Every kind of send, each with a distinct size, so that a difference identifies the call. */
#include <string.h>

#include "oracle.h"

static int recv_buffer[MAX_COUNT], next, previous, count;
static MPI_Request request;
static MPI_Status status;

/* All ranks post the receive first, as a ready send requires. */
#define SEND_AND_LOG(send)                                                                      \
    do {                                                                                        \
        MPI_Request recv_request;                                                               \
        MPI_Irecv(recv_buffer, MAX_COUNT, MPI_INT, previous, 0, MPI_COMM_WORLD, &recv_request); \
        MPI_Barrier(MPI_COMM_WORLD);                                                            \
        send;                                                                                   \
        MPI_Wait(&recv_request, &status);                                                       \
        log_received_message(recv_buffer, &status);                                             \
    } while (0)
#define SEND_ARGUMENTS send_buffer, count, MPI_INT, next, 0, MPI_COMM_WORLD
#define WAIT_REQUEST MPI_Wait(&request, MPI_STATUS_IGNORE)
#define REPEAT_TWICE(statement) \
    for (int repetition = (count += 7, 0); repetition < 2; repetition++) statement
#define SEND_ALL_FORMS(blocking, nonblocking, persistent)                              \
    REPEAT_TWICE(SEND_AND_LOG(blocking(SEND_ARGUMENTS)));                              \
    REPEAT_TWICE(SEND_AND_LOG((nonblocking(SEND_ARGUMENTS, &request), WAIT_REQUEST))); \
    count += 7;                                                                        \
    persistent(SEND_ARGUMENTS, &request);                                              \
    SEND_AND_LOG((MPI_Start(&request), WAIT_REQUEST));                                 \
    SEND_AND_LOG((MPI_Startall(1, &request), WAIT_REQUEST));                           \
    MPI_Request_free(&request)
#define SEND_ALL_MODES(suffix)                                                     \
    SEND_ALL_FORMS(MPI_Send##suffix, MPI_Isend##suffix, MPI_Send_init##suffix);    \
    SEND_ALL_FORMS(MPI_Bsend##suffix, MPI_Ibsend##suffix, MPI_Bsend_init##suffix); \
    SEND_ALL_FORMS(MPI_Ssend##suffix, MPI_Issend##suffix, MPI_Ssend_init##suffix); \
    SEND_ALL_FORMS(MPI_Rsend##suffix, MPI_Irsend##suffix, MPI_Rsend_init##suffix)
#define EXCHANGE_AND_LOG(call)                                                \
    REPEAT_TWICE((memcpy(recv_buffer, send_buffer, sizeof recv_buffer), call, \
                  log_message(recv_buffer[0], world_rank, "p2p", 4 * count)))
#define EXCHANGE_BOTH_FORMS(sendrecv, sendrecv_replace, result, wait)                                              \
    EXCHANGE_AND_LOG((sendrecv(send_buffer, count, MPI_INT, next, 0, recv_buffer, MAX_COUNT, MPI_INT, previous, 0, \
                               MPI_COMM_WORLD, result),                                                            \
                      wait));                                                                                      \
    EXCHANGE_AND_LOG(                                                                                              \
        (sendrecv_replace(recv_buffer, count, MPI_INT, next, 0, previous, 0, MPI_COMM_WORLD, result), wait))

static void call_mpi_4_sends(void) {
#if MPI_VERSION >= 4
    SEND_ALL_MODES(_c);
    EXCHANGE_BOTH_FORMS(MPI_Sendrecv_c, MPI_Sendrecv_replace_c, &status, 0);
    EXCHANGE_BOTH_FORMS(MPI_Isendrecv_c, MPI_Isendrecv_replace_c, &request, WAIT_REQUEST);
#endif
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    EXCHANGE_BOTH_FORMS(MPI_Isendrecv, MPI_Isendrecv_replace, &request, WAIT_REQUEST);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(send_buffer, 4, 100, MPI_INT, next, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(recv_buffer, 4, 100, MPI_INT, previous, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    for (int repetition = 0; repetition < 3; repetition++) {
        MPI_Startall(2, requests);
        MPI_Pready_range(0, 3, requests[0]);
        MPI_Waitall(2, requests, statuses);
        log_message(recv_buffer[399], world_rank, "p2p", 1600);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
#endif
}

/* A request that is restarted while its last message is still buffered may get a new handle. */
static void restart_buffered_send(void) {
    MPI_Bsend_init(send_buffer, MAX_COUNT, MPI_INT, next, 2, MPI_COMM_WORLD, &request);
    for (int repetition = 0; repetition < 3; repetition++) MPI_Start(&request), WAIT_REQUEST;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int repetition = 0; repetition < 3; repetition++) receive_message(MPI_COMM_WORLD, 2);
    MPI_Request_free(&request);
}

static void receive_with_reused_handle(void) {
    MPI_Send_init(SEND_ARGUMENTS, &request);
    MPI_Request_free(&request);
    MPI_Recv_init(recv_buffer, MAX_COUNT, MPI_INT, previous, 3, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    MPI_Send(send_buffer, 5, MPI_INT, next, 3, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    log_received_message(recv_buffer, &status);
    MPI_Request_free(&request);
}

static void call_empty_and_invalid_sends(void) {
    for (int repetition = 0; repetition < 2; repetition++) {
        MPI_Send(send_buffer, 9, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        MPI_Sendrecv(send_buffer, 0, MPI_SHORT, next, 4, recv_buffer, 0, MPI_SHORT, previous, 4, MPI_COMM_WORLD,
                     &status);
        log_message(previous, world_rank, "p2p", 0);
    }
    /* Errors on the world stay fatal, so the job aborts here if the tracer queries an invalid argument. */
    MPI_Comm nonfatal_comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &nonfatal_comm);
    MPI_Comm_set_errhandler(nonfatal_comm, MPI_ERRORS_RETURN);
    exchange_message(nonfatal_comm, next, 1, MPI_INT, 0);
    if (MPI_Send(send_buffer, 1, MPI_DATATYPE_NULL, next, 0, nonfatal_comm) == MPI_SUCCESS) exit(1);
    if (MPI_Send(send_buffer, 1, MPI_INT, world_size, 0, nonfatal_comm) == MPI_SUCCESS) exit(1);
    if (MPI_Send(send_buffer, 1, MPI_INT, next, -5, nonfatal_comm) == MPI_SUCCESS) exit(1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    open_oracle(MPI_COMM_WORLD);
    next = shift_rank(MPI_COMM_WORLD, 1), previous = shift_rank(MPI_COMM_WORLD, -1);
    MPI_Buffer_attach(malloc(8 * sizeof send_buffer), 8 * sizeof send_buffer);
    SEND_ALL_MODES();
    EXCHANGE_BOTH_FORMS(MPI_Sendrecv, MPI_Sendrecv_replace, &status, 0);
    call_mpi_4_sends();
    restart_buffered_send();
    receive_with_reused_handle();
    call_empty_and_invalid_sends();
    return MPI_Finalize();
}
