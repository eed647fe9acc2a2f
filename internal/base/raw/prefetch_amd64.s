#include "textflag.h"

TEXT ·PrefetchToWrite(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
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
