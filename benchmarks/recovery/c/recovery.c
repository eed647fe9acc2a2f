/* The twin of ../main.go for Open MPI 5:
 *
 *   mpicc -O2 -o recovery recovery.c
 *   mpirun --with-ft ulfm --oversubscribe -np 64 ./recovery [-regrow]
 */
#include <mpi.h>

#include <math.h>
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

/* Ends a round with its first Allreduce, and returns the round's number, or -1 on an error. */
static int report(MPI_Comm comm, int round, double notice, double noticed) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (MPI_Allreduce(MPI_IN_PLACE, &round, 1, MPI_INT, MPI_MAX, comm) != MPI_SUCCESS) return -1;
    double times[2] = {notice, seconds() - noticed};
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, comm);
    if (rank == 0) printf("ranks %d notice %.4f recover %.4f\n", size, times[0], times[1]);
    fflush(stdout);
    return round;
}

/* Returns the survivors, with a new process of regrow's if that is set, or MPI_COMM_NULL on an error. */
static MPI_Comm lose_one(MPI_Comm comm, int round, char **regrow) {
    int rank, size, word;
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
    if (regrow) {
        MPI_Comm child;
        if (MPI_Comm_spawn(regrow[0], regrow + 1, 1, MPI_INFO_NULL, 0, survivors, &child, MPI_ERRCODES_IGNORE) != MPI_SUCCESS ||
            MPI_Intercomm_merge(child, 0, &survivors) != MPI_SUCCESS) return MPI_COMM_NULL;
    }
    return report(survivors, round, noticed - kill_at, noticed) < 0 ? MPI_COMM_NULL : survivors;
}

int main(int argc, char **argv) {
    int size, round = 0;
    MPI_Comm comm = MPI_COMM_WORLD, parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) MPI_Intercomm_merge(parent, 1, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (parent != MPI_COMM_NULL && (round = report(comm, 0, 0, INFINITY)) < 0) return 1;
    for (MPI_Comm_size(comm, &size); round < 5 && size > 1; MPI_Comm_size(comm, &size)) {
        if ((comm = lose_one(comm, ++round, argc > 1 ? argv : NULL)) == MPI_COMM_NULL) return 1;
    }
    MPI_Finalize();
    return 0;
}
