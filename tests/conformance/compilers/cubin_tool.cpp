// stridon_cubin: what a GPU would run for a problem, on a machine that need not have one.

#include <chrono>
#include <fstream>
#include <iostream>
#include <map>
#include <print>

#include "api/planning.h"
#include "conformance/compilers/launches.h"
#include "conformance/compilers/machine_code.h"
#include "device/targets.h"

namespace stridon::test {
namespace {

/// Returns the file's name and what it took.
std::string write_binary(const Compiler& compiler, const Kernel& kernel, const DeviceInfo& device,
                         int step) {
  const auto start = std::chrono::steady_clock::now();
  const std::string binary = compiler.compile(kernel, device.architecture);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  const std::string path = formatted("{}_{}.{}", step, kernel.function,
                                     device.kind == DeviceKind::hip ? "hsaco" : "cubin");
  require<Error>((std::ofstream(path, std::ios::binary) << binary).flush().good(),
                 "{} cannot be written", path);
  const MachineCode code = read_machine_code(binary);
  return formatted("{}: {} registers, {} bytes of scratch, compiled in {:.2f} s", path,
                   code.registers, code.scratch_bytes, taken.count());
}

void show(const Problem& problem, const std::string& algorithm, const DeviceInfo& device) {
  const Choice choice = choose(problem, device, {.algorithm = algorithm});
  std::println("{}", choice.explanation.text());
  require_choice(choice.explanation);
  const std::unique_ptr<Compiler> compiler = load_compiler(device.kind);
  std::map<std::string, std::string> written;
  int step = 0;
  for (const auto& [kernel, grid, arguments] : launches_of(choice.recipe)) {
    std::string& file = written[kernel.source()];
    if (file.empty()) file = write_binary(*compiler, kernel, device, step);
    std::println("{}: {}<{}>\n   {} blocks of {} threads, {} bytes of shared memory\n   {}", step++,
                 kernel.function, kernel.template_arguments, grid.blocks, kernel.threads,
                 grid.shared_bytes, file);
  }
}

}  // namespace
}  // namespace stridon::test

int main(int argc, char** argv) {
  if (argc < 2 || argc > 4) {
    std::cerr << "usage: stridon_cubin PROBLEM [ALGORITHM] [ARCH]\n";
    return 2;
  }
  try {
    stridon::test::show(stridon::Problem::parse(argv[1]), argc > 2 ? argv[2] : "",
                        stridon::describe_target(argc > 3 ? argv[3] : "sm_90"));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
