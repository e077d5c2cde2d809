/* Every one-sided call, on windows whose ranks differ from the world ranks. */
#include "oracle.h"

static int window_memory[MAX_COUNT], recv_buffer[MAX_COUNT];

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    open_oracle(MPI_COMM_WORLD);
    for (int direction = 1; direction >= -1; direction -= 2) {
        MPI_Comm comm;
        MPI_Win window;
        MPI_Request request;
        MPI_Comm_split(MPI_COMM_WORLD, 0, direction * world_rank, &comm);
        MPI_Win_create(window_memory, sizeof window_memory, sizeof(int), MPI_INFO_NULL, comm, &window);
        int target = shift_rank(comm, 1), peer = shift_rank(MPI_COMM_WORLD, direction);
#define LOG_PUT(count) log_message(world_rank, peer, "rma", 4 * (count))
#define LOG_GET(count) log_message(peer, world_rank, "rma", 4 * (count))
#define TARGET(count) target, 100 * (count), count, MPI_INT
#define WAIT_REQUEST MPI_Wait(&request, MPI_STATUS_IGNORE)
        for (int repetition = 0; repetition < 2; repetition++) {
            MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
            MPI_Put(send_buffer, 3, MPI_INT, TARGET(3), window), LOG_PUT(3);
            MPI_Get(recv_buffer, 5, MPI_INT, TARGET(5), window), LOG_GET(5);
            MPI_Accumulate(send_buffer, 7, MPI_INT, TARGET(7), MPI_SUM, window), LOG_PUT(7);
            MPI_Rput(send_buffer, 11, MPI_INT, TARGET(11), window, &request), WAIT_REQUEST, LOG_PUT(11);
            MPI_Rget(recv_buffer + 100, 13, MPI_INT, TARGET(13), window, &request), WAIT_REQUEST, LOG_GET(13);
            MPI_Raccumulate(send_buffer, 17, MPI_INT, TARGET(17), MPI_SUM, window, &request), WAIT_REQUEST, LOG_PUT(17);
            MPI_Get_accumulate(send_buffer, 19, MPI_INT, recv_buffer + 200, 19, MPI_INT, TARGET(19), MPI_SUM, window),
                LOG_PUT(19), LOG_GET(19);
            MPI_Rget_accumulate(send_buffer, 23, MPI_INT, recv_buffer + 300, 23, MPI_INT, TARGET(23), MPI_NO_OP, window,
                                &request);
            WAIT_REQUEST, LOG_GET(23);
            MPI_Fetch_and_op(send_buffer, recv_buffer + 400, MPI_INT, target, 0, MPI_SUM, window), LOG_PUT(1),
                LOG_GET(1);
            MPI_Compare_and_swap(send_buffer, send_buffer + 1, recv_buffer + 500, MPI_INT, target, 1, window),
                LOG_PUT(2), LOG_GET(1);
#if MPI_VERSION >= 4
            MPI_Put_c(send_buffer, 29, MPI_INT, TARGET(29), window), LOG_PUT(29);
            MPI_Get_c(recv_buffer + 600, 31, MPI_INT, TARGET(31), window), LOG_GET(31);
#endif
            MPI_Win_unlock(target, window);
        }
        MPI_Win_free(&window);
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
