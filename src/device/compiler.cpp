#include "device/compiler.h"

#include <memory>

#include "core/errors.h"

namespace stridon {

void Compiler::check(int result) const {
  if (result != 0) fail<Error>("{} failed: {}", library_.name(), error_text_(result));
}

std::string Compiler::cache_key(const Kernel& kernel, const std::string& architecture) const {
  return formatted("{} {}\n{}", version(), join(options(architecture), " "), source(kernel));
}

std::string Compiler::compile(const Kernel& kernel, const std::string& architecture) const {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const SourceFile& file : kernel_files()) {
    paths.push_back(file.path);
    texts.push_back(file.text);
  }
  Program program = nullptr;
  check(create_(&program, source(kernel).c_str(), "entry.cu", static_cast<int>(paths.size()),
                texts.data(), paths.data()));
  const std::unique_ptr<Program, int (*)(Program*)> destroyer(&program, destroy_);

  const auto fetch = [&](auto get_size, auto get_bytes) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  };
  const std::vector<std::string> flags = options(architecture);
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  if (compile_(program, static_cast<int>(arguments.size()), arguments.data()) != 0) {
    fail<Error>("{} could not compile {}<{}> for {}: {}", version(), kernel.function,
                kernel.template_arguments, architecture, fetch(log_size_, log_).c_str());
  }
  return fetch(binary_size_, binary_);
}

}  // namespace stridon
