#include "emulator/host_compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/errors.h"
#include "device/kernel.h"
#include "device/shared_library.h"
#include "emulator/sanitizer.h"

namespace stridon::test {
namespace {

namespace fs = std::filesystem;

// Gives each barrier its place in the source, which no optimisation can merge or duplicate.
constexpr const char* prelude = R"(#include "kernel/platform_host.h"
namespace stridon::kernel { void sync_block_at(const char* site); }
#define STRIDON_QUOTED(text) #text
#define STRIDON_SITE(line) __FILE__ ":" STRIDON_QUOTED(line)
#define sync_block() sync_block_at(STRIDON_SITE(__LINE__))
)";

std::string read_file(const fs::path& path) {
  std::ifstream file(path);
  require<Error>(file.is_open(), "{} cannot be read", path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

std::string text_of(const std::string& path) {
  for (const SourceFile& file : kernel_files()) {
    if (path == file.path) return file.text;
  }
  return read_file(fs::path(STRIDON_TESTS_DIRECTORY) / path);
}

/// Pastes in each included file, once. Messages still name the right file and line.
std::string flatten(const std::string& path, const std::string& text, std::set<std::string>& seen) {
  constexpr std::string_view directive = "#include \"";
  std::string flat = formatted("#line 1 \"{}\"\n", path);
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(directive)) {
      const std::string included =
          line.substr(directive.size(), line.find('"', directive.size()) - directive.size());
      // The prelude has brought the only platform that counts.
      const bool foreign =
          included.starts_with("kernel/platform_") && !included.ends_with("_host.h");
      if (!foreign && seen.insert(included).second) {
        flat += flatten(included, text_of(included), seen);
        flat += formatted("#line {} \"{}\"\n", number, path);
      }
    } else if (line != "#pragma once") {
      flat += line;
    }
    flat += '\n';
  }
  return flat;
}

std::vector<std::string> compiler_command(int wave_size) {
  // The executable has every library that a kernel needs, and linking none is quicker.
  std::vector<std::string> command{STRIDON_HOST_COMPILER,
                                   "-std=c++20",
                                   "-Og",
                                   "-g1",
                                   "-pipe",
                                   "-shared",
                                   "-fPIC",
                                   "-nostdinc",
                                   "-nostdlib",
                                   "-fvisibility=hidden",
                                   "-fno-exceptions",
                                   "-fno-rtti",
                                   "-fno-strict-aliasing",
                                   "-ffp-contract=off",
                                   formatted("-DSTRIDON_WAVE_SIZE={}", wave_size)};
  if (sanitized) {
    command.insert(command.end(), {"-fsanitize=address,alignment", "-fno-sanitize-recover=all",
                                   "-fno-sanitize-address-use-after-scope"});
#ifndef __clang__
    // With checks in line, some kernels take 50 times as long to compile.
    command.emplace_back("--param=asan-instrumentation-with-call-threshold=0");
#endif
  }
  return command;
}

bool succeeds(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require<Error>(error == 0, "the emulator needs {}, which cannot be run", command[0]);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// Publishes by rename, since other test processes share the directory.
void build_library(const fs::path& library, std::vector<std::string> command,
                   const std::string& source) {
  fs::create_directories(library.parent_path());
  const std::string draft = formatted("{}.{}", library.string(), gettid());
  std::ofstream(draft + ".cpp") << source;
  command.insert(command.end(), {draft + ".cpp", "-o", draft});
  const bool compiled = succeeds(command, draft + ".log");
  const std::string log = read_file(draft + ".log");
  fs::remove(draft + ".cpp");
  fs::remove(draft + ".log");
  require<Error>(compiled, "the host compiler refused a kernel:\n{}", log);
  fs::rename(draft, library);
}

}  // namespace

EntryPoint compile_for_host(const std::string& entry_source, const std::string& name,
                            int wave_size) {
  std::set<std::string> seen;
  const std::string source = flatten("entry", prelude + entry_source, seen);
  const std::vector<std::string> command = compiler_command(wave_size);
  const std::string key = formatted("{} {}\n{}", __VERSION__, join(command, " "), source);
  const fs::path library =
      fs::path(STRIDON_EMULATOR_CACHE) / formatted("{}-{:016x}.so", name.substr(name.find('_') + 1),
                                                   XXH3_64bits(key.data(), key.size()));
  if (!fs::exists(library)) build_library(library, command, source);
  return SharedLibrary({library.string()}, "a kernel could not be loaded")[name.c_str()];
}

}  // namespace stridon::test
