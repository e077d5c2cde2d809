/* With -DLIBRARY, an MPI with an unknown ABI. Without it, a program that uses it. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Send(const void *buffer, int count, char *type, int dest, int tag, char *comm);
int MPI_Finalize(void);

#ifdef LIBRARY
int PMPI_Get_library_version(char *version, int *length) { return *length = sprintf(version, "Unknown MPI 0.1"), 0; }
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Send(const void *buffer, int count, char *type, int dest, int tag, char *comm) {
    return printf("%d %s to %d in %s\n", count, type, dest, comm) < 0;
}
int MPI_Finalize(void) { return 0; }
#else
int main(int argc, char **argv) {
    return MPI_Init(&argc, &argv) || MPI_Send(argv, 2, "words", 3, 0, "world") || MPI_Finalize();
}
#endif
