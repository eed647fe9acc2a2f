//go:build !purego

#include "textflag.h"

// func foldBy(factors *[2]uint64, b []byte) uint32
TEXT ·foldBy(SB), NOSPLIT, $64-36
	MOVQ factors+0(FP), DX
	MOVQ b_base+8(FP), SI
	MOVQ b_len+16(FP), CX
	MOVL $0xffffffff, AX
	CMPQ CX, $192
	JB   words

	VBROADCASTI128 (DX), Y4
	VMOVD          AX, X0
	VPXOR          (SI), Y0, Y0
	VMOVDQU        32(SI), Y1
	ADDQ           $64, SI
	SUBQ           $64, CX

blocks:
	VPCLMULQDQ $0x00, Y4, Y0, Y2
	VPCLMULQDQ $0x11, Y4, Y0, Y0
	VPCLMULQDQ $0x00, Y4, Y1, Y3
	VPCLMULQDQ $0x11, Y4, Y1, Y1
	VPXOR      (SI), Y2, Y2
	VPXOR      32(SI), Y3, Y3
	VPXOR      Y2, Y0, Y0
	VPXOR      Y3, Y1, Y1
	ADDQ       $64, SI
	SUBQ       $64, CX
	CMPQ       CX, $64
	JAE        blocks

	VMOVDQU Y0, (SP)
	VMOVDQU Y1, 32(SP)
	VZEROUPPER
	XORL      AX, AX
	CRC32Q    (SP), AX
	CRC32Q    8(SP), AX
	CRC32Q    16(SP), AX
	CRC32Q    24(SP), AX
	CRC32Q    32(SP), AX
	CRC32Q    40(SP), AX
	CRC32Q    48(SP), AX
	CRC32Q    56(SP), AX

words:
	CMPQ   CX, $8
	JB     bytes
	CRC32Q (SI), AX
	ADDQ   $8, SI
	SUBQ   $8, CX
	JMP    words

bytes:
	TESTQ  CX, CX
	JZ     done
	CRC32B (SI), AX
	INCQ   SI
	DECQ   CX
	JMP    bytes

done:
	NOTL AX
	MOVL AX, ret+32(FP)
	RET

// func extendedFeatures() uint32
TEXT ·extendedFeatures(SB), NOSPLIT, $0-4
	MOVL $7, AX
	XORL CX, CX
	CPUID
	MOVL CX, ret+0(FP)
	RET
