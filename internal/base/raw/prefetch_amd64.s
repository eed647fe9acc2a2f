#include "textflag.h"

TEXT ·PrefetchEachToWrite(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), AX
	MOVQ n+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ stride+16(FP), AX
	DECQ CX
	JNE  line
	RET

TEXT ·PrefetchAllToWrite(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), AX
	MOVQ b_len+8(FP), CX
	ADDQ AX, CX
	ANDQ $-64, AX
	JMP  test

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX

test:
	CMPQ AX, CX
	JB   line
	RET

TEXT ·PrefetchAllToRead(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), AX
	MOVQ b_len+8(FP), CX
	ADDQ AX, CX
	ANDQ $-64, AX
	JMP  test

line:
	PREFETCHT0 (AX)
	ADDQ $64, AX

test:
	CMPQ AX, CX
	JB   line
	RET
