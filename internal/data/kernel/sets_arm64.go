package kernel

// Go requires NEON of every arm64 CPU.
var instructionSets = []instructionSet{{"NEON", true, neonLoops}}
