/* An MPI program with OpenMP threads.
 *
 *     hybrid before|after
 *
 * Starts its threads before or after MPI_Init. Each rank prints `RANK COUNT FIRST`: the number of CPUs in the affinity
 * of its initial thread as MPI_Init returns, and the first of them.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static int thread_count;

static void start_threads(void) {
#pragma omp parallel num_threads(2) reduction(+ : thread_count)
    thread_count++;
}

int main(int argc, char **argv) {
    int provided, rank, first_cpu = 0;
    cpu_set_t affinity;
    if (!strcmp(argv[1], "before")) start_threads();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    if (sched_getaffinity(0, sizeof affinity, &affinity)) return 1;
    if (!strcmp(argv[1], "after")) start_threads();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    while (!CPU_ISSET(first_cpu, &affinity)) first_cpu++;
    printf("%d %d %d\n", rank, CPU_COUNT(&affinity), first_cpu);
    MPI_Finalize();
    return thread_count != 2;
}
