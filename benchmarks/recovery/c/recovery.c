/* The twin of ../main.go for Open MPI 5:
 *
 *   mpicc -O2 -o recovery recovery.c
 *   mpirun --with-ft ulfm --oversubscribe -np 64 ./recovery
 */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Returns the survivors, or MPI_COMM_NULL on an error. */
static MPI_Comm lose_one(MPI_Comm comm) {
    int rank, size, word, count = 1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    double kill_at = seconds() + 0.3;
    MPI_Allreduce(MPI_IN_PLACE, &kill_at, 1, MPI_DOUBLE, MPI_MAX, comm);
    if (rank == size - 1) {
        double left = kill_at - seconds();
        if (left > 0) usleep(left * 1e6);
        raise(SIGKILL);
    }
    if (MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS) return MPI_COMM_NULL;
    double noticed = seconds();

    MPI_Comm survivors;
    MPIX_Comm_revoke(comm);
    if (MPIX_Comm_shrink(comm, &survivors) != MPI_SUCCESS) return MPI_COMM_NULL;
    if (MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, survivors) != MPI_SUCCESS) return MPI_COMM_NULL;
    double times[2] = {noticed - kill_at, seconds() - noticed};
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, survivors);
    if (rank == 0) printf("survivors %d notice %.4f recover %.4f\n", count, times[0], times[1]);
    fflush(stdout);
    return survivors;
}

int main(int argc, char **argv) {
    int size;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_size(comm, &size);
    for (int round = 0; round < 5 && round < size - 1; round++) {
        if ((comm = lose_one(comm)) == MPI_COMM_NULL) return 1;
    }
    MPI_Finalize();
    return 0;
}
