/* Each rank prints: its MPI rank, its host and CPUs from the kernel, and the size of its shared-memory group. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, node_rank_count;
    MPI_Comm node;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &node_rank_count);
    MPI_Comm_free(&node);

    char host[256], line[4096], cpus[4096] = "";
    gethostname(host, sizeof host);
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "Cpus_allowed_list: %s", cpus);
    printf("%d %s %s %d\n", rank, host, cpus, node_rank_count);
    fflush(stdout);
    return MPI_Finalize();
}
