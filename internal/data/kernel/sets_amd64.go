package kernel

import "golang.org/x/sys/cpu"

// instructionSets is in order of preference.
var instructionSets = []instructionSet{
	{"AVX-512", cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ, avx512Loops},
	{"AVX2", cpu.X86.HasAVX2 && cpu.X86.HasF16C, avx2Loops},
}
