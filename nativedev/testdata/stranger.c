// A C program that makes the call named by $CALL, which no Go rank will match.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
	const char *call = getenv("CALL");
	int one = 1, got[256];
	MPI_Comm copy;
	MPI_Init(NULL, NULL);
	if (strcmp(call, "Allreduce") == 0)
		MPI_Allreduce(&one, got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	else if (strcmp(call, "Comm_dup") == 0)
		MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	else if (strcmp(call, "Recv") == 0)
		MPI_Recv(got, 256, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	else
		return MPI_Finalize();
	printf("%s has returned in C\n", call);
	fflush(stdout);
	return MPI_Finalize();
}
