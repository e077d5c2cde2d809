/* Another PMPI tool, which counts the calls of Sendrecv. */
#include <mpi.h>
#include <stdio.h>

static int sendrecv_count;

int MPI_Sendrecv(const void *send_buffer, int count, MPI_Datatype type, int dest, int tag, void *recv_buffer,
                 int recv_count, MPI_Datatype recv_type, int source, int recv_tag, MPI_Comm comm, MPI_Status *status) {
    sendrecv_count++;
    return PMPI_Sendrecv(send_buffer, count, type, dest, tag, recv_buffer, recv_count, recv_type, source, recv_tag,
                         comm, status);
}

int MPI_Startall(int count, MPI_Request *requests) { return PMPI_Startall(count, requests); }

int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }

int MPI_Finalize(void) {
    fprintf(stderr, "pmpi_tool: Sendrecv count is %d\n", sendrecv_count);
    return PMPI_Finalize();
}
