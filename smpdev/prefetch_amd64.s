#include "textflag.h"

TEXT ·prefetchToRead(SB), NOSPLIT, $0-8
	MOVQ       s+0(FP), AX
	PREFETCHT0 (AX)
	RET

TEXT ·prefetchToWrite(SB), NOSPLIT, $0-8
	MOVQ s+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	RET
