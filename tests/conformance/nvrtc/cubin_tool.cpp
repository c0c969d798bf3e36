// stridon_cubin: what an H100 would run for a problem, on a machine that need not have one.

#include <chrono>
#include <fstream>
#include <map>

#include "api/planning.h"
#include "conformance/nvrtc/launches.h"
#include "device/cuda/nvrtc.h"
#include "emulator/emulator.h"

namespace stridon::test {
namespace {

/// Returns the file's name and what it took.
std::string write_cubin(const cuda::Nvrtc& compiler, const Kernel& kernel,
                        const std::string& architecture, int step) {
  const auto start = std::chrono::steady_clock::now();
  const std::string cubin = compiler.compile(kernel, architecture);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const std::string path = fmt::format("{}_{}.cubin", step, kernel.function);
  require<Error>((std::ofstream(path, std::ios::binary) << cubin).flush().good(),
                 "{} cannot be written", path);
  return fmt::format("{}, compiled in {:.2f} s", path, taken.count());
}

void show(const Problem& problem, const std::string& algorithm, const std::string& architecture) {
  const Choice choice = choose(problem, describe_h100(architecture), {.algorithm = algorithm});
  fmt::print("{}\n", choice.explanation.text());
  require_choice(choice.explanation);
  const cuda::Nvrtc compiler(newest_nvrtc);
  std::map<std::string, std::string> written;
  int step = 0;
  for (const auto& [kernel, grid, arguments] : launches_of(choice.recipe)) {
    std::string& file = written[kernel.source()];
    if (file.empty()) file = write_cubin(compiler, kernel, architecture, step);
    fmt::print("{}: {}<{}>\n   {} blocks of {} threads, {} bytes of shared memory\n   {}\n", step++,
               kernel.function, kernel.template_arguments, grid.blocks, kernel.threads,
               grid.shared_bytes, file);
  }
}

}  // namespace
}  // namespace stridon::test

int main(int argc, char** argv) {
  if (argc < 2 || argc > 4) {
    fmt::print(stderr, "usage: stridon_cubin PROBLEM [ALGORITHM] [ARCH]\n");
    return 2;
  }
  try {
    stridon::test::show(stridon::Problem::parse(argv[1]), argc > 2 ? argv[2] : "",
                        argc > 3 ? argv[3] : "sm_90");
  } catch (const stridon::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
