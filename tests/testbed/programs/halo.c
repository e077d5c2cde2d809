/* A periodic halo exchange on an X * Y * Z grid of ranks.
 *
 *     halo X Y Z BYTES STEPS SEED
 *
 * Each step, each rank sends BYTES to each of its six neighbours. With SEED 0, rank r holds cell r, with Z varying
 * fastest; any other seed shuffles the cells.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { AXIS_COUNT = 3, FACE_COUNT = 2 * AXIS_COUNT };

static int *assign_cells_to_ranks(int cell_count, uint64_t seed) {
    int *owner = malloc(cell_count * sizeof *owner);
    for (int cell = 0; cell < cell_count; cell++) owner[cell] = cell;
    for (int last = cell_count - 1; seed != 0 && last > 0; last--) {
        seed = seed * 48271 % 2147483647;
        int other = seed % (last + 1), swapped_owner = owner[last];
        owner[last] = owner[other];
        owner[other] = swapped_owner;
    }
    return owner;
}

static int get_neighbor_cell(int cell, int face, const int size[AXIS_COUNT]) {
    int axis = face / 2, stride = 1;
    for (int inner = axis + 1; inner < AXIS_COUNT; inner++) stride *= size[inner];
    int from = cell / stride % size[axis];
    int to = (from + (face % 2 ? 1 : size[axis] - 1)) % size[axis];
    return cell + (to - from) * stride;
}

int main(int argc, char **argv) {
    int rank, rank_count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (argc != 7 || atoi(argv[1]) * atoi(argv[2]) * atoi(argv[3]) != rank_count) {
        fprintf(stderr, "usage: halo X Y Z BYTES STEPS SEED, on X * Y * Z ranks\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int size[AXIS_COUNT] = {atoi(argv[1]), atoi(argv[2]), atoi(argv[3])};
    int bytes = atoi(argv[4]), steps = atoi(argv[5]);
    int *owner = assign_cells_to_ranks(rank_count, atoi(argv[6])), cell = 0;
    while (owner[cell] != rank) cell++;

    char *send_buffer = calloc(bytes, 1), *receive_buffer = calloc(bytes, FACE_COUNT);
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[2 * FACE_COUNT];
        MPI_Status statuses[2 * FACE_COUNT];
        for (int face = 0; face < FACE_COUNT; face++) {
            int neighbor = owner[get_neighbor_cell(cell, face, size)], opposite = face ^ 1;
            MPI_Irecv(receive_buffer + (size_t)face * bytes, bytes, MPI_BYTE, neighbor, opposite,
                      MPI_COMM_WORLD, &requests[face]);
            MPI_Isend(send_buffer, bytes, MPI_BYTE, neighbor, face, MPI_COMM_WORLD, &requests[FACE_COUNT + face]);
        }
        MPI_Waitall(2 * FACE_COUNT, requests, statuses);
    }
    return MPI_Finalize();
}
