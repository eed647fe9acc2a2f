//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "_cgo_export.h"

mpj_handle mpj_named_type(int type) {
	const MPI_Datatype types[] = {
		MPI_BYTE, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T,
		MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
		MPI_C_BOOL, MPI_PACKED, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT,
	};
	return (mpj_handle)types[type];
}

int mpj_struct_type(const mpj_block *blocks, int n, int64_t extent, mpj_handle *out) {
	MPI_Aint *displs = malloc(n * (sizeof(MPI_Aint) + sizeof(MPI_Datatype) + sizeof(int)) + 1);
	if (displs == NULL)
		return MPI_ERR_NO_MEM;
	MPI_Datatype *types = (MPI_Datatype *)(displs + n), fields, whole;
	int *counts = (int *)(types + n);
	for (int i = 0; i < n; i++) {
		displs[i] = blocks[i].at;
		types[i] = (MPI_Datatype)blocks[i].type;
		counts[i] = blocks[i].count;
	}
	int code = MPI_Type_create_struct(n, counts, displs, types, &fields);
	free(displs);
	if (code != MPI_SUCCESS)
		return code;
	if ((code = MPI_Type_create_resized(fields, 0, extent, &whole)) == MPI_SUCCESS) {
		code = MPI_Type_commit(&whole);
		*out = (mpj_handle)whole;
	}
	MPI_Type_free(&fields);
	return code;
}

void mpj_free_type(mpj_handle type) {
	MPI_Datatype t = (MPI_Datatype)type;
	MPI_Type_free(&t);
}

mpj_handle mpj_named_op(int op) {
	const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
	return (mpj_handle)ops[op];
}

// MPI gives a user's function no argument that says whose it is, so each slot has a function of its own.
#define EIGHT(each, a) each(a, 0) each(a, 1) each(a, 2) each(a, 3) each(a, 4) each(a, 5) each(a, 6) each(a, 7)
#define SLOTS(each) EIGHT(each, 0) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)
#define DEFINE(a, b) \
	static void combine_##a##b(void *in, void *inout, int *count, MPI_Datatype *type) { \
		MPI_Aint lower, extent, true_extent; \
		MPI_Type_get_extent(*type, &lower, &extent); \
		MPI_Type_get_true_extent(*type, &lower, &true_extent); \
		if (*count > 0) \
			mpjCombine(8 * a + b, in, inout, *count * extent, (*count - 1) * extent + lower + true_extent); \
	}
#define LIST(a, b) combine_##a##b,
SLOTS(DEFINE)

int mpj_user_op(int slot, int commutes, mpj_handle *out) {
	static MPI_User_function *const functions[MPJ_USER_OPS] = {SLOTS(LIST)};
	MPI_Op op = MPI_OP_NULL;
	int code = MPI_Op_create(functions[slot], commutes, &op);
	*out = (mpj_handle)op;
	return code;
}

void mpj_free_op(mpj_handle op) {
	MPI_Op o = (MPI_Op)op;
	MPI_Op_free(&o);
}
