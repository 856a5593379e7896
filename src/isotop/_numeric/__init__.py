"""Arrays, grids, compilation and SIMD."""
