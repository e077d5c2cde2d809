! The ring of ring.cpp, through mpif.h, `use mpi` or mpi_f08, with each of Fortran's sentinel addresses.
program ring
#if BINDING == 2008
    use mpi_f08
    implicit none
    type(MPI_Comm) :: reversed
    type(MPI_Request) :: requests(2)
    type(MPI_Datatype) :: absolute_type
#else
#if BINDING == 90
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: reversed, requests(2), absolute_type
#endif
    integer, volatile :: send_buffer(100), recv_buffer(100)
    integer :: rank, rank_count, next, previous, total, repetition, error
    integer(kind=MPI_ADDRESS_KIND) :: address(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, rank_count, error)
    send_buffer = rank
    call MPI_Get_address(send_buffer, address(1), error)
    call MPI_Type_create_hindexed(1, [10], address, MPI_INTEGER, absolute_type, error)
    call MPI_Type_commit(absolute_type, error)
    call MPI_Irecv(recv_buffer, 10, MPI_INTEGER, modulo(rank - 1, rank_count), 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Send(MPI_BOTTOM, 1, absolute_type, modulo(rank + 1, rank_count), 0, MPI_COMM_WORLD, error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    total = recv_buffer(10)

    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
    next = modulo(rank_count - rank, rank_count)
    previous = modulo(rank_count - rank - 2, rank_count)
    call MPI_Recv_init(recv_buffer, 25, MPI_INTEGER, previous, 0, reversed, requests(1), error)
    call MPI_Send_init(send_buffer, 25, MPI_INTEGER, next, 0, reversed, requests(2), error)
    do repetition = 1, 3
        call MPI_Startall(2, requests, error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    end do

    recv_buffer(1:rank_count) = total + recv_buffer(25)
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, recv_buffer, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
    if (rank == 0) print '(I0)', sum(recv_buffer(1:rank_count))
    call MPI_Finalize(error)
end program
