#include "device/kernel_cache.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <vector>

#include "stridon/error.h"
#include "unit/child_process.h"
#include "unit/temporary_directory.h"

namespace stridon::test {
namespace {

namespace fs = std::filesystem;

/// Long enough that a reader could catch a writer half way.
std::string binary_for(const std::string& key) { return key + std::string(200'000, '\0') + key; }

class KernelCacheTest : public testing::Test {
 protected:
  /// Whether a new cache on the directory had to compile. Throws if it gives the wrong binary.
  bool compiles(const std::string& key) const {
    bool compiled = false;
    const std::string binary = KernelCache(directory).get(key, [&] {
      compiled = true;
      return binary_for(key);
    });
    if (binary != binary_for(key)) throw Error("the cache gave the wrong binary for " + key);
    return compiled;
  }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(directory), {}}; }

  TemporaryDirectory temporary;
  fs::path root = temporary.path();
  fs::path directory = root / "not/yet/there";
};

TEST_F(KernelCacheTest, MakesAPrivateDirectoryAndCompilesEachKeyOnce) {
  EXPECT_TRUE(compiles("a"));
  EXPECT_TRUE(compiles("b"));
  EXPECT_FALSE(compiles("a"));
  EXPECT_FALSE(compiles("b"));
  EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);
}

TEST_F(KernelCacheTest, AKeyNeverBecomesPartOfAPath) {
  EXPECT_TRUE(compiles("../outside"));
  ASSERT_EQ(entries().size(), 1);
  EXPECT_EQ(entries()[0].filename().string().find_first_not_of("0123456789abcdef"),
            std::string::npos);
}

TEST_F(KernelCacheTest, ATruncatedEntryIsRebuilt) {
  compiles("a");
  for (const std::uintmax_t size : {0, 10, 32, 100'000}) {
    fs::resize_file(entries().at(0), size);
    EXPECT_TRUE(compiles("a")) << size;
    EXPECT_FALSE(compiles("a")) << size;
  }
}

TEST_F(KernelCacheTest, AnEntryWithAChangedByteIsRebuilt) {
  compiles("a");
  for (const int place : {0, 32, 100'000}) {
    std::fstream(entries().at(0), std::ios::in | std::ios::out).seekp(place).put('!');
    EXPECT_TRUE(compiles("a")) << place;
    EXPECT_FALSE(compiles("a")) << place;
  }
}

TEST_F(KernelCacheTest, AnEntryUnderAnothersNameIsRebuilt) {
  compiles("a");
  compiles("b");
  const std::vector<fs::path> both = entries();
  fs::copy_file(both.at(0), both.at(1), fs::copy_options::overwrite_existing);
  EXPECT_NE(compiles("a"), compiles("b"));
}

TEST_F(KernelCacheTest, AFailedCompilationStoresNothing) {
  EXPECT_THROW(KernelCache(directory).get("a", []() -> std::string { throw Error("no"); }), Error);
  EXPECT_TRUE(entries().empty());
}

TEST_F(KernelCacheTest, ProcessesThatRaceAllGetWholeBinaries) {
  constexpr int keys = 30;
  constexpr int processes = 6;
  std::vector<ChildProcess> children;
  children.reserve(processes);
  for (int i = 0; i < processes; ++i) {
    children.emplace_back([&] {
      for (int key = 0; key < keys; ++key) {
        compiles(std::to_string(key));
        if (compiles(std::to_string(key))) return false;  // Another's write must never damage it.
      }
      return true;
    });
  }
  for (const ChildProcess& child : children) EXPECT_TRUE(child.succeeded());
  EXPECT_EQ(entries().size(), keys);
}

TEST_F(KernelCacheTest, AReadOnlyDirectoryStillServesWhatItHas) {
  // Permissions do not bind root, so a child of root does this as an ordinary user.
  constexpr uid_t nobody = 65534;
  const bool is_root = geteuid() == 0;
  if (is_root && chown(root.c_str(), nobody, nobody) != 0) GTEST_SKIP() << "root is the only user";
  const ChildProcess child([&] {
    if (is_root && seteuid(nobody) != 0) return false;
    compiles("old");
    fs::permissions(directory, fs::perms::owner_write, fs::perm_options::remove);
    return !compiles("old") && compiles("new") && compiles("new");
  });
  EXPECT_TRUE(child.succeeded());
  fs::permissions(directory, fs::perms::owner_all);
}

TEST_F(KernelCacheTest, ADirectoryThatOthersCanWriteIsNotTrusted) {
  compiles("a");
  for (const fs::perms others : {fs::perms::group_all, fs::perms::others_all}) {
    fs::permissions(directory, fs::perms::owner_all | others);
    EXPECT_TRUE(compiles("a"));
  }
}

TEST_F(KernelCacheTest, NoUsableDirectoryOnlyCostsCompilations) {
  std::ofstream(root / "file") << "not a directory";
  for (const fs::path& unusable : {fs::path(), root / "file", root / "file/below"}) {
    directory = unusable;
    EXPECT_TRUE(compiles("a")) << unusable;
    EXPECT_TRUE(compiles("a")) << unusable;
  }
}

TEST_F(KernelCacheTest, TheEnvironmentPlacesAUsersCache) {
  const ChildProcess child([&] {
    unsetenv("STRIDON_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    const auto moves_to = [&](const char* variable, const char* below) {
      setenv(variable, (root / variable).c_str(), 1);
      KernelCache::for_user().get("a", [] { return binary_for("a"); });
      directory = root / variable / below;
      return !compiles("a");
    };
    return moves_to("HOME", ".cache/stridon/kernels") &&
           moves_to("XDG_CACHE_HOME", "stridon/kernels") &&
           moves_to("STRIDON_CACHE_DIR", "kernels");
  });
  EXPECT_TRUE(child.succeeded());
}

}  // namespace
}  // namespace stridon::test
