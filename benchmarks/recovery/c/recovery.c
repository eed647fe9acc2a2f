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

int main(int argc, char **argv) {
    int rank, size, word, count = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double kill_at = seconds() + 0.3;
    MPI_Allreduce(MPI_IN_PLACE, &kill_at, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == size - 1) {
        double left = kill_at - seconds();
        if (left > 0) usleep(left * 1e6);
        raise(SIGKILL);
    }
    if (MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS) return 1;
    double noticed = seconds();

    MPI_Comm survivors;
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    if (MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors) != MPI_SUCCESS) return 1;
    if (MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, survivors) != MPI_SUCCESS) return 1;
    double times[2] = {noticed - kill_at, seconds() - noticed};
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, survivors);
    if (rank == 0) printf("survivors %d notice %.4f recover %.4f\n", count, times[0], times[1]);
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
