#include "constants.h"

extern "C" {

void matmul(const float *left, const float *right, float *out, int rows, int inner, int columns) {
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column) {
      float sum = 0;
      for (int k = 0; k < inner; ++k) sum += left[row * inner + k] * right[k * columns + column];
      out[row * columns + column] = sum;
    }
}

// These let a test see what reached the compiler.
int greeting() { return GREETING; }

int uses_avx() {
#ifdef __AVX__
  return 1;
#else
  return 0;
#endif
}

int compiler_major() {
#ifdef __clang__
  return __clang_major__;
#else
  return __GNUC__;
#endif
}
}
