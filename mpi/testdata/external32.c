// Prints, in hexadecimal, what an MPI library packs for the data of TestExternal32.
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

static unsigned char packed[256];
static MPI_Aint at;

static void pack(const void *data, int count, MPI_Datatype type) {
	MPI_Pack_external("external32", data, count, type, packed, sizeof packed, &at);
}

int main(void) {
	MPI_Init(NULL, NULL);
	for (int i = 0; i < 2; i++) {
		pack(&(int8_t){-1 - i}, 1, MPI_INT8_T);
		pack(&(double){1.5}, 1, MPI_DOUBLE);
		pack((uint16_t[]){1, 2, 0x304}, 3, MPI_UINT16_T);
		pack(&(int64_t){-2}, 1, MPI_INT64_T);
		pack(&(bool){i}, 1, MPI_C_BOOL);
		pack((float[]){1, -2}, 2, MPI_FLOAT);
	}
	MPI_Datatype odd;
	MPI_Type_vector(2, 1, 2, MPI_INT32_T, &odd);
	MPI_Type_commit(&odd);
	pack((int32_t[]){1, 2, 3}, 1, odd);
	MPI_Type_free(&odd);
	for (int i = 0; i < at; i++)
		printf("%02x", packed[i]);
	return MPI_Finalize();
}
