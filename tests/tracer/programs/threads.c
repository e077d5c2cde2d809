/* Successive groups of threads that send concurrently, while they create and free datatypes. */
#include <pthread.h>

#include "oracle.h"

enum { THREAD_COUNT = 4, GENERATION_COUNT = 3, MESSAGE_COUNT = 500 };

/* Each message goes to the rank itself, so that threads contend for the tracer and never wait for a peer. */
static void *send_messages(void *thread) {
    int tag = (long)thread;
    for (int message = 0; message < MESSAGE_COUNT; message++) {
        MPI_Datatype type;
        MPI_Type_contiguous(1 + (tag + message) % 7, MPI_INT, &type);
        MPI_Type_commit(&type);
        exchange_message(MPI_COMM_WORLD, world_rank, 1, type, tag);
        MPI_Type_free(&type);
        exchange_message(MPI_COMM_WORLD, world_rank, 2, MPI_INT, tag);
    }
    exchange_message(MPI_COMM_WORLD, shift_rank(MPI_COMM_WORLD, 1), 1 + tag, MPI_INT, THREAD_COUNT + tag);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    if (provided != MPI_THREAD_MULTIPLE) return 1;
    open_oracle(MPI_COMM_WORLD);
    for (int generation = 0; generation < GENERATION_COUNT; generation++) {
        pthread_t threads[THREAD_COUNT];
        for (long thread = 0; thread < THREAD_COUNT; thread++)
            pthread_create(&threads[thread], NULL, send_messages, (void *)thread);
        for (long thread = 0; thread < THREAD_COUNT; thread++) pthread_join(threads[thread], NULL);
    }
    return MPI_Finalize();
}
