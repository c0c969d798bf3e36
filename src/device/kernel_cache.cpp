#include "device/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <optional>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/errors.h"
#include "device/kernel.h"
#include "device/user_cache.h"

namespace stridon {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = 32;
constexpr std::uintmax_t max_entry_bytes = 256 << 20;

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

const std::string& kernel_files_digest() {
  static const std::string all = [] {
    std::string digests;
    for (const SourceFile& file : kernel_files()) digests += digest(file.path) + digest(file.text);
    return digest(digests);
  }();
  return all;
}

/// Entries are code, so they are taken only from a directory that no other user controls.
bool make_private_directory(const fs::path& directory) {
  std::error_code ignored;
  fs::create_directories(directory.parent_path(), ignored);
  mkdir(directory.c_str(), S_IRWXU);
  struct stat status{};
  return stat(directory.c_str(), &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
         (status.st_uid == geteuid() || status.st_uid == 0);
}

// An entry is the digest of its name and binary, then the binary.

std::optional<std::string> read_entry(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size <= digest_length || size > max_entry_bytes) return std::nullopt;
  std::string entry(size, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), static_cast<std::streamsize>(size));
  std::string binary = entry.substr(digest_length);
  if (!entry.starts_with(digest(path.filename().string() + binary))) return std::nullopt;
  return binary;
}

void write_entry(const fs::path& path, const std::string& binary) {
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  const std::string entry = digest(path.filename().string() + binary) + binary;
  const bool whole = write(descriptor, entry.data(), entry.size()) == std::ssize(entry);
  if (close(descriptor) != 0 || !whole || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

}  // namespace

KernelCache KernelCache::for_user() { return KernelCache(in_user_cache("kernels")); }

std::string KernelCache::get(std::string_view key,
                             const std::function<std::string()>& compile) const {
  if (directory_.empty() || !make_private_directory(directory_)) return compile();
  const fs::path path = path_of(key);
  if (std::optional<std::string> stored = read_entry(path)) return std::move(*stored);
  std::string binary = compile();
  write_entry(path, binary);
  return binary;
}

void KernelCache::fill(std::string_view key, const std::function<std::string()>& compile) const {
  require<Error>(!directory_.empty(), "there is no kernel cache: set STRIDON_CACHE_DIR");
  require<Error>(make_private_directory(directory_),
                 "the kernel cache {} cannot be made, or another user could write to it",
                 directory_.string());
  get(key, compile);
  require<Error>(read_entry(path_of(key)).has_value(), "the kernel cache {} cannot be written",
                 directory_.string());
}

fs::path KernelCache::path_of(std::string_view key) const {
  return directory_ / digest(kernel_files_digest() + std::string(key));
}

}  // namespace stridon
