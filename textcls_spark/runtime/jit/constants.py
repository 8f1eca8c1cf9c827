"""The SIMD vector width, shared by the primitives and their LLVM lowering."""

LANES = 16
