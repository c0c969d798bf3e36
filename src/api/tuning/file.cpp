#include "api/tuning/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/errors.h"

namespace stridon {
namespace {

constexpr std::int64_t max_file_bytes = 256 << 20;

std::string last_error() { return std::generic_category().message(errno); }

void extend(std::vector<Candidate>& known, std::span<const Candidate> more) {
  known.insert(known.end(), more.begin(), more.end());
}

}  // namespace

/// An open and locked file.
class TuningFile::Handle {
 public:
  Handle(const std::filesystem::path& path, int access)
      : descriptor_(open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK, 0666)) {
    const int lock = access == O_RDONLY ? LOCK_SH : LOCK_EX;
    while (is_open() && flock(descriptor_, lock) != 0 && errno == EINTR) continue;
  }
  ~Handle() {
    if (!is_open()) return;
    flock(descriptor_, LOCK_UN);  // Closing is not enough, if a forked child has the file too.
    close(descriptor_);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  bool is_open() const { return descriptor_ >= 0; }

  Stamp stamp() const {
    const struct stat now = status();
    return {static_cast<std::int64_t>(now.st_ino), now.st_size, now.st_mtim.tv_sec,
            now.st_mtim.tv_nsec};
  }

  std::string contents() const {
    const struct stat now = status();
    require(S_ISREG(now.st_mode), "it is not a plain file");
    require(now.st_size <= max_file_bytes, "it has more than {} MiB", max_file_bytes >> 20);
    std::string text(now.st_size, '\0');
    require(pread(descriptor_, text.data(), text.size(), 0) == now.st_size, "it cannot be read");
    return text;
  }

  bool append(const std::string& text) const {
    for (std::string_view left = text; !left.empty();) {
      const ssize_t written = write(descriptor_, left.data(), left.size());
      if (written < 0) return false;
      left.remove_prefix(written);
    }
    return true;
  }

 private:
  struct stat status() const {
    struct stat found{};
    fstat(descriptor_, &found);
    return found;
  }

  int descriptor_;
};

void TuningFile::read(const Handle& file) {
  const Stamp stamp = file.stamp();
  if (stamp == stamp_) return;
  blame(formatted("the tuning file {}", path_.string()), [&] {
    const std::string contents = file.contents();
    const std::string_view text = contents;
    Entries entries;
    for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
      const std::string_view line = text.substr(start, text.find('\n', start) - start);
      start += line.size() + 1;
      for (const auto& [key, measured] :
           blame(formatted("line {}", number), [&] { return TuningLine::parse(line); })) {
        extend(entries[key], measured);
      }
    }
    stored_ = std::move(entries);
    ends_line_ = text.empty() || text.ends_with('\n');
  });
  stamp_ = stamp;
}

bool TuningFile::refresh() {
  const Handle file(path_, O_RDONLY);
  if (file.is_open()) {
    read(file);
  } else {
    stored_.clear();
    stamp_ = {};
  }
  return file.is_open();
}

std::vector<Candidate> TuningFile::find(const TuningKey& key) const {
  std::vector<Candidate> known;
  for (const Entries* entries : {&unsaved_, &stored_}) {
    const auto found = entries->find(key);
    if (found == entries->end()) continue;
    known.insert(known.end(), found->second.rbegin(), found->second.rend());
  }
  return known;
}

void TuningFile::add(const TuningKey& key, std::span<const Candidate> measured) {
  if (!measured.empty()) extend(unsaved_[key], measured);
}

std::string TuningFile::save() {
  if (path_.empty()) return "there is no home directory";
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  const Handle file(path_, O_RDWR | O_CREAT | O_APPEND);
  if (!file.is_open()) return last_error();
  read(file);
  if (unsaved_.empty()) return {};
  std::string text = ends_line_ ? "" : "\n";
  for (const auto& [key, measured] : unsaved_) text += TuningLine{key, measured}.text() + '\n';
  if (!file.append(text)) return last_error();

  for (const auto& [key, measured] : std::exchange(unsaved_, {})) {
    extend(stored_[key], measured);
  }
  ends_line_ = true;
  stamp_ = file.stamp();
  return {};
}

}  // namespace stridon
