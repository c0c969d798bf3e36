#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "api/tuning/line.h"

namespace stridon {

/// Measurements on disk, as lines of JSON (docs/tuning.md gives the format). Lines are only ever
/// added, under a lock, so processes may share a file and none can lose another's work.
class TuningFile {
 public:
  /// With an empty path, measurements are kept in memory alone.
  explicit TuningFile(std::filesystem::path path) : path_(std::move(path)) {}

  /// Reads the file again if it has changed, and returns whether it exists. Throws a ValueError if
  /// it is damaged or no tuning file.
  bool refresh();

  /// The newest come first.
  std::vector<Candidate> find(const TuningKey& key) const;

  /// Remembers them, for save() to write.
  void add(const TuningKey& key, std::span<const Candidate> measured);
  /// Makes the file if there is none. Returns why the file could not be written, or nothing.
  std::string save();

 private:
  using Entries = std::map<TuningKey, std::vector<Candidate>>;
  using Stamp = std::array<std::int64_t, 4>;  ///< Differs once a file is changed or replaced.
  class Handle;

  void read(const Handle& file);

  std::filesystem::path path_;
  Entries stored_;
  Entries unsaved_;
  Stamp stamp_{};
  bool ends_line_ = true;
};

}  // namespace stridon
