#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "api/tuning/file.h"
#include "unit/child_process.h"
#include "unit/temporary_directory.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

namespace fs = std::filesystem;

// Format 1, as users have it on disk. Every later release must read these bytes.
const std::string first_format =
    R"({"stridon_tuning":1,"library":"0.1.0","device":"a card","problem":"old","candidates":[)"
    R"({"name":"gpu_a#0","summary":"wide tiles","seconds":2.5e-05},)"
    R"({"name":"gpu_b#1","summary":"","fault":"its y differs"}]})";

TuningKey key_for(const std::string& problem) { return {"0.1.0", "a card", problem}; }

class TuningFileTest : public testing::Test {
 protected:
  void write(const std::string& text) const { std::ofstream(path, std::ios::binary) << text; }

  std::string contents() const {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }

  /// These two each stand for a new process.
  std::vector<Candidate> find(const TuningKey& key) const {
    TuningFile file(path);
    file.refresh();
    return file.find(key);
  }
  std::string add(const std::string& problem, double seconds = 1) const {
    TuningFile file(path);
    file.add(key_for(problem), std::vector<Candidate>{{"gpu_a#0", "", 0, seconds}});
    return file.save();
  }

  TemporaryDirectory directory;
  fs::path path = directory.path() / "tuning.jsonl";
};

TEST_F(TuningFileTest, ReadsTheFirstFormatAsEditorsSaveIt) {
  for (const std::string& text :
       {first_format + "\n", first_format, "\n" + first_format + "\r\n\r\n",
        "\xef\xbb\xbf" + first_format}) {
    write(text);
    ASSERT_EQ(add("new"), "");
    const std::vector<Candidate> found = find(key_for("old"));
    ASSERT_EQ(found.size(), 2);
    EXPECT_EQ(found[0].name, "gpu_b#1");
    EXPECT_EQ(found[0].fault, "its y differs");
    EXPECT_EQ(found[1].summary, "wide tiles");
    EXPECT_EQ(found[1].seconds, 2.5e-05);
    EXPECT_EQ(find(key_for("new")).size(), 1);
  }
}

TEST_F(TuningFileTest, ReadsFilesThatAreJoinedHoweverTheFirstEnds) {
  const std::string half = first_format.substr(0, 90);
  for (const std::string& first :
       {half, half + std::string(9, '\0'), std::string("\xef\xbb\xbf")}) {
    write(formatted("{0}{1}{1}", first, first_format));
    EXPECT_EQ(find(key_for("old")).size(), 4);
  }
}

TEST_F(TuningFileTest, EachPartOfTheKeyCounts) {
  write(first_format);
  EXPECT_TRUE(find({"0.2.0", "a card", "old"}).empty());
  EXPECT_TRUE(find({"0.1.0", "another card", "old"}).empty());
  EXPECT_TRUE(find({"0.1.0", "a card", "other"}).empty());
}

TEST_F(TuningFileTest, KeepsLinesOfALaterFormatAndPutsTheNewestFirst) {
  const std::string later = "{\"stridon_tuning\":2,\"anything\":[]}\n";
  write(later);
  ASSERT_EQ(add("p", 1), "");
  ASSERT_EQ(add("p", 2), "");
  EXPECT_TRUE(contents().starts_with(later));
  EXPECT_EQ(find(key_for("p")).at(0).seconds, 2);
}

TEST_F(TuningFileTest, SurvivesAWriterKilledAtAnyByte) {
  for (std::size_t written = 0; written < first_format.size(); ++written) {
    fs::remove(path);
    ASSERT_EQ(add("before"), "");
    write(contents() + first_format.substr(0, written));
    EXPECT_EQ(find(key_for("before")).size(), 1);
    ASSERT_EQ(add("after"), "");
    EXPECT_EQ(find(key_for("before")).size() + find(key_for("after")).size(), 2);
    EXPECT_TRUE(find(key_for("old")).empty());
  }
}

TEST_F(TuningFileTest, ConcurrentWritersLoseNothing) {
  constexpr int writers = 4;
  constexpr int lines = 25;
  std::vector<ChildProcess> children;
  children.reserve(writers);
  for (int writer = 0; writer < writers; ++writer) {
    children.emplace_back([&] {
      TuningFile file(path);
      for (int line = 0; line < lines; ++line) {
        file.refresh();
        file.add(key_for("p"), std::vector<Candidate>{{"gpu_a#0", "", 0, 1}});
        if (!file.save().empty()) return false;
      }
      return true;
    });
  }
  for (const ChildProcess& child : children) EXPECT_TRUE(child.succeeded());
  EXPECT_EQ(find(key_for("p")).size(), writers * lines);
}

TEST_F(TuningFileTest, SeesWhatOthersAddOrDelete) {
  TuningFile file(path);
  EXPECT_FALSE(file.refresh());
  ASSERT_EQ(add("p"), "");
  EXPECT_TRUE(file.refresh());
  EXPECT_EQ(file.find(key_for("p")).size(), 1);
  fs::remove(path);
  EXPECT_FALSE(file.refresh());
  EXPECT_TRUE(file.find(key_for("p")).empty());
}

TEST_F(TuningFileTest, RefusesAnyOtherFileAndLeavesItAlone) {
  const std::string negative = R"({"stridon_tuning":1,"library":"","device":"","problem":"",)"
                               R"("candidates":[{"name":"a","summary":"","seconds":-1}]})";
  const std::vector<std::string> lines{"notes",
                                       R"({"stridon_tuning":1,"library" "a typo"})",
                                       "[1]",
                                       R"({"a":1})",
                                       R"({"stridon_tuning":1})",
                                       negative,
                                       "\xff\xfe{"};
  for (const std::string& line : lines) {
    const std::string text = formatted("{}\n{}{}", first_format, line, line == "notes" ? "" : "\n");
    write(text);
    EXPECT_THAT([&] { add("p"); }, throws("the tuning file " + path.string(), "line 2: ")) << line;
    EXPECT_EQ(contents(), text);
  }
  EXPECT_THAT([&] { TuningFile(directory.path()).refresh(); },
              throws("the tuning file", "not a plain file"));
  fs::resize_file(path, 1 << 30);
  EXPECT_THAT([&] { TuningFile(path).refresh(); }, throws("the tuning file", "more than 256 MiB"));
}

TEST_F(TuningFileTest, RemembersWhatItCannotWriteUntilItCan) {
  write("");  // Not even root can make a directory where a file is.
  TuningFile file(path / "below");
  file.add(key_for("p"), std::vector<Candidate>{{"gpu_a#0", "", 0, 1}});
  EXPECT_EQ(file.save(), "Not a directory");
  EXPECT_FALSE(file.refresh());
  EXPECT_EQ(file.find(key_for("p")).size(), 1);
  fs::remove(path);
  EXPECT_EQ(file.save(), "");
  path /= "below";
  EXPECT_EQ(find(key_for("p")).size(), 1);
}

}  // namespace
}  // namespace stridon::test
