/* Sends of derived types on every kind of communicator, with handles that are freed and reused. */
#include "oracle.h"

static int send_on_attribute_delete(MPI_Comm comm, int key, void *value, void *state) {
    if (comm == MPI_COMM_SELF) comm = MPI_COMM_WORLD;
    exchange_message(comm, shift_rank(comm, 1), 3, MPI_INT, 9);
    return MPI_SUCCESS;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    open_oracle(MPI_COMM_WORLD);
    MPI_Comm comm, subcomm, intercomm;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_on_attribute_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);

    for (int iteration = 0; iteration < 6; iteration++) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, (world_rank + iteration) % world_size * (iteration % 2 ? -1 : 1), &comm);
        MPI_Comm_set_attr(comm, key, NULL);
        for (int block_count = 1; block_count < 4; block_count++) {
            MPI_Datatype type;
            MPI_Type_vector(block_count + iteration, 2, 5, MPI_INT, &type);
            MPI_Type_commit(&type);
            exchange_message(comm, shift_rank(comm, 1), 1, type, 0);
            exchange_message(comm, shift_rank(comm, 1), 2, type, 0);
            MPI_Type_free(&type);
        }
        MPI_Comm_free(&comm);
    }

    int source, dest;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){world_size / 2, 2}, (int[]){1, 1}, 1, &comm);
    MPI_Cart_sub(comm, (int[]){1, 0}, &subcomm);
    MPI_Cart_shift(subcomm, 0, 1, &source, &dest);
    exchange_message(subcomm, dest, 11, MPI_INT, 0);

    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, world_rank, &subcomm);
    MPI_Intercomm_create(subcomm, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 5, &intercomm);
    exchange_message(intercomm, shift_rank(intercomm, 1), 13, MPI_INT, 0);
    MPI_Intercomm_merge(intercomm, 1 - world_rank % 2, &comm);
    exchange_message(comm, shift_rank(comm, 1), 17, MPI_INT, 0);
    exchange_message(MPI_COMM_SELF, 0, 19, MPI_INT, 0);
    return MPI_Finalize();
}
