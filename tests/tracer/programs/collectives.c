/* Calls collectives, with invalid values in every argument that the standard says is not significant.
 *
 *     collectives FORM COMMUNICATOR SELECTION COUNT...
 *
 * FORM is blocking, in-place, noncommutative (a user-defined operator), nonblocking, persistent or large.
 * COMMUNICATOR is world, reversed or inter. SELECTION is `all`, or the name of one collective.
 * Each collective is called with each COUNT of ints.
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT_INIT(name) MPIX_##name##_init
#else
#define PERSISTENT_INIT(name) MPI_##name##_init
#endif

enum { MAX_RANKS = 256 };

static const char *form, *selection;
static MPI_Comm comm;
static MPI_Op op;
static int rank, size, is_inter, is_first_group;

static int is_form(const char *name) { return !strcmp(form, name); }

static void keep_left_operand(void *input, void *inout, int *count, MPI_Datatype *type) {
    memcpy(inout, input, *count * sizeof(int));
}

/* The large-count calls take wider arrays. */
#define SELECT_ARRAY(array, type_tag) _Generic((type_tag), int: array, long: (void *)array##_wide)
#if MPI_VERSION >= 4
#define ELSE_CALL_LARGE(name, ...)         \
    else if (is_form("large")) {           \
        long type_tag = 0;                 \
        MPI_##name##_c(__VA_ARGS__, comm); \
    }
#else
#define ELSE_CALL_LARGE(name, ...)
#endif
/* Each form makes two calls, so that the second hits the tracer's cache. */
#define CALL_TWICE(name, nonblocking, ...)                                                             \
    if (!strcmp(selection, "all") || !strcmp(selection, #name)) {                                      \
        int type_tag = 0;                                                                              \
        MPI_Request request;                                                                           \
        if (is_form("persistent")) PERSISTENT_INIT(name)(__VA_ARGS__, comm, MPI_INFO_NULL, &request);  \
        for (int repetition = 0; repetition < 2; repetition++) {                                       \
            if (is_form("persistent")) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);     \
            else if (is_form("nonblocking"))                                                           \
                MPI_##nonblocking(__VA_ARGS__, comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE); \
            ELSE_CALL_LARGE(name, __VA_ARGS__)                                                         \
            else MPI_##name(__VA_ARGS__, comm);                                                        \
        }                                                                                              \
        if (is_form("persistent")) MPI_Request_free(&request);                                         \
    }
/* A buffer, count and type, unless they are not significant; then the buffer is `fallback`. */
#define BLOCK(significant, buffer, fallback)                                    \
    (significant) ? (void *)(buffer) : (fallback), (significant) ? count : 777, \
        (significant) ? MPI_INT : MPI_DATATYPE_NULL

static void call_barrier(void) {
    MPI_Request request;
    if (is_form("persistent")) PERSISTENT_INIT(Barrier)(comm, MPI_INFO_NULL, &request), MPI_Start(&request);
    else if (is_form("nonblocking")) MPI_Ibarrier(comm, &request);
    else MPI_Barrier(comm), request = MPI_REQUEST_NULL;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void call_all_collectives(int count) {
    int counts[MAX_RANKS], pair_counts[MAX_RANKS], offsets[MAX_RANKS], byte_offsets[MAX_RANKS];
    int capacity = count + 2 * (count / 4);
    long counts_wide[MAX_RANKS], pair_counts_wide[MAX_RANKS], offsets_wide[MAX_RANKS], byte_offsets_wide[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int peer = 0; peer < MAX_RANKS; peer++) {
        counts_wide[peer] = counts[peer] = count + peer % 3 * (count / 4);
        pair_counts_wide[peer] = pair_counts[peer] = count + (peer + rank) % 3 * (count / 4);
        offsets_wide[peer] = offsets[peer] = peer * capacity;
        byte_offsets_wide[peer] = byte_offsets[peer] = 4 * peer * capacity;
        types[peer] = (peer + rank) % 2 ? MPI_INT : MPI_SHORT;
    }
    int *send_buffer = calloc(size * capacity + 1, sizeof(int)),
        *recv_buffer = calloc(size * capacity + 1, sizeof(int));
    int root = size > 2 ? 2 : 0, is_root = rank == root && (!is_inter || is_first_group);
    int in_place = is_form("in-place"), is_leaf = is_inter ? !is_first_group : !(is_root && in_place);
    if (is_inter && is_first_group) root = is_root ? MPI_ROOT : MPI_PROC_NULL;
    void *source_buffer = in_place ? MPI_IN_PLACE : send_buffer;
    MPI_Datatype root_type = is_root ? MPI_INT : MPI_DATATYPE_NULL, leaf_type = is_leaf ? MPI_INT : MPI_DATATYPE_NULL;
    void *unused = is_inter ? NULL : MPI_IN_PLACE;

    CALL_TWICE(Bcast, Ibcast, send_buffer, count, MPI_INT, root)
    CALL_TWICE(Reduce, Ireduce, is_root ? source_buffer : send_buffer, recv_buffer, count, MPI_INT, op, root)
    CALL_TWICE(Allreduce, Iallreduce, source_buffer, recv_buffer, count, MPI_INT, op)
    CALL_TWICE(Gather, Igather, BLOCK(is_leaf, send_buffer, unused), BLOCK(is_root, recv_buffer, NULL), root)
    CALL_TWICE(Scatter, Iscatter, BLOCK(is_root, send_buffer, NULL), BLOCK(is_leaf, recv_buffer, unused), root)
    CALL_TWICE(Allgather, Iallgather, BLOCK(!in_place, send_buffer, MPI_IN_PLACE), recv_buffer, count, MPI_INT)
    CALL_TWICE(Alltoall, Ialltoall, BLOCK(!in_place, send_buffer, MPI_IN_PLACE), recv_buffer, count, MPI_INT)
    CALL_TWICE(Reduce_scatter_block, Ireduce_scatter_block, source_buffer, recv_buffer, count, MPI_INT, op)
    CALL_TWICE(Reduce_scatter, Ireduce_scatter, source_buffer, recv_buffer, SELECT_ARRAY(counts, type_tag), MPI_INT, op)
    CALL_TWICE(Allgatherv, Iallgatherv, source_buffer, in_place ? 777 : counts[rank],
               in_place ? MPI_DATATYPE_NULL : MPI_INT, recv_buffer, SELECT_ARRAY(counts, type_tag),
               SELECT_ARRAY(offsets, type_tag), MPI_INT)
    CALL_TWICE(Gatherv, Igatherv, is_leaf ? send_buffer : unused, counts[rank], leaf_type, recv_buffer,
               is_root ? SELECT_ARRAY(counts, type_tag) : NULL, is_root ? SELECT_ARRAY(offsets, type_tag) : NULL,
               root_type, root)
    CALL_TWICE(Scatterv, Iscatterv, send_buffer, is_root ? SELECT_ARRAY(counts, type_tag) : NULL,
               is_root ? SELECT_ARRAY(offsets, type_tag) : NULL, root_type, is_leaf ? recv_buffer : unused,
               counts[rank], leaf_type, root)
    CALL_TWICE(Alltoallv, Ialltoallv, source_buffer, in_place ? NULL : SELECT_ARRAY(pair_counts, type_tag),
               in_place ? NULL : SELECT_ARRAY(offsets, type_tag), in_place ? MPI_DATATYPE_NULL : MPI_INT, recv_buffer,
               SELECT_ARRAY(pair_counts, type_tag), SELECT_ARRAY(offsets, type_tag), MPI_INT)
    CALL_TWICE(Alltoallw, Ialltoallw, source_buffer, in_place ? NULL : SELECT_ARRAY(pair_counts, type_tag),
               in_place ? NULL : SELECT_ARRAY(byte_offsets, type_tag), in_place ? NULL : types, recv_buffer,
               SELECT_ARRAY(pair_counts, type_tag), SELECT_ARRAY(byte_offsets, type_tag), types)
    if (!is_inter) {
        CALL_TWICE(Scan, Iscan, source_buffer, recv_buffer, count, MPI_INT, op)
        CALL_TWICE(Exscan, Iexscan, source_buffer, recv_buffer, count, MPI_INT, op)
    }
    if (!strcmp(selection, "all") || !strcmp(selection, "Barrier")) call_barrier();
    free(send_buffer), free(recv_buffer);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    form = argv[1], selection = argv[3], comm = MPI_COMM_WORLD, op = MPI_SUM;
    MPI_Comm_rank(comm, &rank);
    is_inter = !strcmp(argv[2], "inter"), is_first_group = rank % 2 == 0;
    if (strcmp(argv[2], "world")) MPI_Comm_split(comm, is_inter && !is_first_group, is_inter ? rank : -rank, &comm);
    if (is_inter) MPI_Intercomm_create(comm, 0, MPI_COMM_WORLD, is_first_group, 0, &comm);
    if (is_form("noncommutative")) MPI_Op_create(keep_left_operand, 0, &op);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int index = 4; index < argc; index++) call_all_collectives(atoi(argv[index]));
    return MPI_Finalize();
}
