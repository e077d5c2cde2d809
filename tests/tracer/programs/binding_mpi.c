/* A library that makes MPI_Init_thread bind rank r to the r-th CPU from the end of its affinity, as an MPI that does
 * its own pinning would. It is preloaded after the tracer, under Hydra.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    cpu_set_t affinity;
    if (sched_getaffinity(0, sizeof affinity, &affinity)) abort();
    int index = atoi(getenv("PMI_RANK")) % CPU_COUNT(&affinity);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
        if (CPU_ISSET(cpu, &affinity) && index-- != 0) CPU_CLR(cpu, &affinity);
    }
    if (sched_setaffinity(0, sizeof affinity, &affinity)) abort();
    int (*init_thread)(int *, char ***, int, int *) = dlsym(RTLD_NEXT, "MPI_Init_thread");
    return init_thread(argc, argv, required, provided);
}
