/* Steady incompressible flow in a square cavity whose lid slides, at a Reynolds number of 100.
 *
 *     mpicc -O2 flow_solver.c -o flow_solver -lm
 *     mpirun -n 8 ./flow_solver [CELLS [STEPS [SEED]]]
 *
 * The CELLS x CELLS staggered grid is decomposed into one block for each rank, and marched to its steady state by
 * artificial compressibility. A SEED other than 0 shuffles the blocks, so that adjacent blocks do not have consecutive
 * ranks. Nothing is summed across ranks, so the output is the same for every placement and rank count.
 */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const double VISCOSITY = 0.01, LID_SPEED = 1.0;
enum { WEST, EAST, SOUTH, NORTH, SIDE_COUNT };
enum { REPORT_COUNT = 10 };

/* Cells are counted from 1, inside a ring of ghosts. u is on a cell's east face, v on its north face. */
typedef struct {
    int width, height, first_column, neighbors[SIDE_COUNT];
    double spacing, *u, *v, *pressure, *next_u, *next_v;
    MPI_Datatype column;
} Block;

#define AT(field, i, j) (field)[(j) * (b->width + 2) + (i)]

static int *assign_blocks_to_ranks(int block_count, uint64_t seed) {
    int *owner = malloc(block_count * sizeof *owner);
    for (int block = 0; block < block_count; block++) owner[block] = block;
    for (int block = 1; seed != 0 && block < block_count; block++) {
        seed = seed * 6364136223846793005u + 1;
        int other = (seed >> 33) % (block + 1);
        owner[block] = owner[other];
        owner[other] = block;
    }
    return owner;
}

static Block create_block(int cells, const int block_counts[2], int rank, uint64_t seed) {
    int *owner = assign_blocks_to_ranks(block_counts[0] * block_counts[1], seed), index = 0;
    while (owner[index] != rank) index++;
    int x = index % block_counts[0], y = index / block_counts[0];
    Block b = {
        .first_column = cells * x / block_counts[0],
        .width = cells * (x + 1) / block_counts[0] - cells * x / block_counts[0],
        .height = cells * (y + 1) / block_counts[1] - cells * y / block_counts[1],
        .spacing = 1.0 / cells,
        .neighbors = {
            [WEST] = x > 0 ? owner[index - 1] : MPI_PROC_NULL,
            [EAST] = x + 1 < block_counts[0] ? owner[index + 1] : MPI_PROC_NULL,
            [SOUTH] = y > 0 ? owner[index - block_counts[0]] : MPI_PROC_NULL,
            [NORTH] = y + 1 < block_counts[1] ? owner[index + block_counts[0]] : MPI_PROC_NULL,
        },
    };
    free(owner);
    double **fields[] = {&b.u, &b.v, &b.pressure, &b.next_u, &b.next_v};
    size_t value_count = (size_t)(b.width + 2) * (b.height + 2);
    for (int field = 0; field < 5; field++) *fields[field] = calloc(value_count, sizeof(double));
    MPI_Type_vector(b.height + 2, 1, b.width + 2, MPI_DOUBLE, &b.column);
    MPI_Type_commit(&b.column);
    return b;
}

static int is_wall(const Block *b, int side) { return b->neighbors[side] == MPI_PROC_NULL; }

static void sendrecv_ghosts(double *from, double *into, int count, MPI_Datatype type, int receiver, int sender) {
    MPI_Sendrecv(from, count, type, receiver, 0, into, count, type, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rows go after columns and include the ghost cells, which fills the corners. */
static void exchange_halo(const Block *b, double *field) {
    const int *to = b->neighbors, row = b->width + 2;
    sendrecv_ghosts(&AT(field, 1, 0), &AT(field, b->width + 1, 0), 1, b->column, to[WEST], to[EAST]);
    sendrecv_ghosts(&AT(field, b->width, 0), &AT(field, 0, 0), 1, b->column, to[EAST], to[WEST]);
    sendrecv_ghosts(&AT(field, 0, 1), &AT(field, 0, b->height + 1), row, MPI_DOUBLE, to[SOUTH], to[NORTH]);
    sendrecv_ghosts(&AT(field, 0, b->height), &AT(field, 0, 0), row, MPI_DOUBLE, to[NORTH], to[SOUTH]);
}

/* No slip: a ghost mirrors its cell about the wall's speed. Faces that lie on a wall are never changed from 0. */
static void apply_wall_conditions(const Block *b) {
    for (int i = 0; i <= b->width + 1; i++) {
        if (is_wall(b, SOUTH)) AT(b->u, i, 0) = -AT(b->u, i, 1);
        if (is_wall(b, NORTH)) AT(b->u, i, b->height + 1) = 2 * LID_SPEED - AT(b->u, i, b->height);
    }
    for (int j = 0; j <= b->height + 1; j++) {
        if (is_wall(b, WEST)) AT(b->v, 0, j) = -AT(b->v, 1, j);
        if (is_wall(b, EAST)) AT(b->v, b->width + 1, j) = -AT(b->v, b->width, j);
    }
}

/* The rate of change of the velocity at `q`. `along` and `across` are the strides in its direction and at right angles
 * to it; `other` is the other component, and `p` the pressure, at the same index. */
static double compute_acceleration(const double *q, const double *other, const double *p,
                                   int along, int across, double h) {
    double ahead = (q[0] + q[along]) / 2, behind = (q[0] + q[-along]) / 2;
    double out = (q[0] + q[across]) * (other[0] + other[along]) / 4;
    double in = (q[0] + q[-across]) * (other[-across] + other[along - across]) / 4;
    double laplacian = (q[along] + q[-along] + q[across] + q[-across] - 4 * q[0]) / (h * h);
    return VISCOSITY * laplacian - (ahead * ahead - behind * behind + out - in + p[along] - p[0]) / h;
}

static void swap_fields(double **a, double **b) {
    double *first = *a;
    *a = *b;
    *b = first;
}

/* One step. Leaves this block's largest momentum and continuity residuals in `residuals`. */
static void advance_step(Block *b, double dt, double residuals[2]) {
    const int row = b->width + 2;
    residuals[0] = residuals[1] = 0;
    apply_wall_conditions(b);
    for (int j = 1; j <= b->height; j++) {
        for (int i = 1; i <= b->width; i++) {
            const double *u = &AT(b->u, i, j), *v = &AT(b->v, i, j), *p = &AT(b->pressure, i, j);
            double du = i == b->width && is_wall(b, EAST) ? 0 : compute_acceleration(u, v, p, 1, row, b->spacing);
            double dv = j == b->height && is_wall(b, NORTH) ? 0 : compute_acceleration(v, u, p, row, 1, b->spacing);
            AT(b->next_u, i, j) = *u + dt * du;
            AT(b->next_v, i, j) = *v + dt * dv;
            residuals[0] = fmax(residuals[0], fmax(fabs(du), fabs(dv)));
        }
    }
    swap_fields(&b->u, &b->next_u);
    swap_fields(&b->v, &b->next_v);
    exchange_halo(b, b->u);
    exchange_halo(b, b->v);
    for (int j = 1; j <= b->height; j++) {
        for (int i = 1; i <= b->width; i++) {
            double divergence =
                (AT(b->u, i, j) - AT(b->u, i - 1, j) + AT(b->v, i, j) - AT(b->v, i, j - 1)) / b->spacing;
            AT(b->pressure, i, j) -= dt * divergence;
            residuals[1] = fmax(residuals[1], fabs(divergence));
        }
    }
    exchange_halo(b, b->pressure);
}

/* The maximum velocity opposite to the lid on the vertical centre line: the usual figure for checking a cavity solver. */
static double compute_max_backflow(const Block *b, int cells) {
    int i = cells / 2 - b->first_column;
    double local = 0, global;
    for (int j = 1; 1 <= i && i <= b->width && j <= b->height; j++) local = fmin(local, AT(b->u, i, j));
    MPI_Allreduce(&local, &global, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    return global;
}

int main(int argc, char **argv) {
    int rank, rank_count, block_counts[2] = {0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    MPI_Dims_create(rank_count, 2, block_counts);
    int cells = argc > 1 ? atoi(argv[1]) : 48, steps = argc > 2 ? atoi(argv[2]) : 2000;
    if (cells < 2 * block_counts[0] || cells > 16384 || steps < 1) {
        if (rank == 0)
            fprintf(stderr, "usage: flow_solver [CELLS [STEPS [SEED]]], with %d to 16384 cells\n", 2 * block_counts[0]);
        MPI_Finalize();
        return 2;
    }

    Block block = create_block(cells, block_counts, rank, argc > 3 ? strtoull(argv[3], NULL, 10) : 0);
    /* Within the limits that diffusion and the artificial sound speed of 1 set together, and that of advection. */
    double h = block.spacing, dt = fmin(1 / (4 * VISCOSITY / (h * h) + 1.5 / h), VISCOSITY);
    for (int step = 1; step <= steps; step++) {
        double local[2], global[2];
        advance_step(&block, dt, local);
        if (step % ((steps + REPORT_COUNT - 1) / REPORT_COUNT) != 0 && step != steps) continue;
        MPI_Allreduce(local, global, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (rank == 0) printf("step %6d  residuals: momentum %.9e  continuity %.9e\n", step, global[0], global[1]);
    }
    double backflow = compute_max_backflow(&block, cells);
    if (rank == 0) printf("strongest backflow on the centre line: %.4f\n", backflow);
    MPI_Type_free(&block.column);
    return MPI_Finalize();
}
