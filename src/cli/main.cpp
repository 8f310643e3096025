#include "cli/program.h"

int main(int argc, char** argv) { return lochan::cli::run_program(lochan::cli::take_words({argv + 1, argv + argc})); }
