/* A program that never calls MPI_Init. Its sessions overlap; with an argument, one more starts after all are finalized.
 */
#include "oracle.h"

static MPI_Session initialize_session(MPI_Comm *world, const char *tag) {
    MPI_Session session;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, world);
    MPI_Group_free(&group);
    return session;
}

static void communicate_and_finalize(MPI_Session session, MPI_Comm world, int count) {
    MPI_Comm reversed;
    MPI_Comm_split(world, 0, -world_rank, &reversed);
    exchange_message(world, shift_rank(world, 1), count, MPI_INT, 0);
    exchange_message(reversed, shift_rank(reversed, 1), 2 * count, MPI_INT, 0);
    MPI_Barrier(reversed);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&world);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    MPI_Comm worlds[2];
    MPI_Session first = initialize_session(&worlds[0], "first"), second = initialize_session(&worlds[1], "second");
    open_oracle(worlds[0]);
    exchange_message(worlds[1], shift_rank(worlds[1], 1), 1, MPI_INT, 1);
    communicate_and_finalize(first, worlds[0], 10);
    communicate_and_finalize(second, worlds[1], 100);
    if (argc > 1) {
        first = initialize_session(&worlds[0], "third");
        communicate_and_finalize(first, worlds[0], 1000);
    }
}
