#include <cstdlib>
#include <iostream>

#ifndef MARK
#define MARK 0
#endif

extern "C" int framework_compiler();

// Writes functions that tell a test how this generator was compiled and run.
int main() {
  const char *variable = std::getenv("GENERATOR_VARIABLE");
  std::cout << "extern \"C\" int generator_compiler() { return " << framework_compiler() << "; }\n"
            << "extern \"C\" int generator_mark() { return " << MARK << "; }\n"
            << "extern \"C\" int generator_variable() { return " << (variable ? variable : "0") << "; }\n";
}
