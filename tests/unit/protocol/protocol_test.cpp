#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <thread>

#include "base/file.h"
#include "base/json.h"
#include "protocol/client.h"
#include "protocol/errors.h"
#include "protocol/profiles.h"
#include "temporary_folder.h"

namespace lochan::protocol {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ProfileFile : public testing::Test {
 protected:
  void SetUp() override { ::setenv("XDG_CONFIG_HOME", home_.path().c_str(), 1); }

  static void write(std::string_view content, const fs::path& path = profiles_path()) {
    fs::create_directories(path.parent_path());
    replace_file(path, content);
  }

  static std::string refusal() {
    try {
      read_profiles();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::config);
      return error.what();
    }
    return "accepted";
  }

  [[nodiscard]] const fs::path& home() const { return home_.path(); }

 private:
  TemporaryFolder home_;
};

TEST_F(ProfileFile, IsEmptyUntilWrittenAndThenPrivate) {
  EXPECT_TRUE(read_profiles().by_name.empty());
  change_profiles([](Profiles& profiles) { profiles.by_name["a"] = {.url = "http://a", .token = "t"}; });
  EXPECT_EQ(read_profiles().by_name.at("a").url, "http://a");
  EXPECT_EQ(fs::status(profiles_path()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(profiles_path().parent_path()).permissions(), fs::perms::owner_all);
}

TEST_F(ProfileFile, KeepsAnyTextAsText) {
  for (const std::string text : {"a.b", "a b", "\"]\n[profiles.x]", "it's \\ \t", "größe 日本", "#", "\x01\x7f"}) {
    change_profiles([&](Profiles& profiles) {
      profiles = {.default_profile = text, .by_name = {{text, {.url = text, .token = text}}}};
    });
    const Profiles profiles = read_profiles();
    ASSERT_EQ(profiles.by_name.size(), 1) << text;
    EXPECT_EQ(profiles.by_name.at(text).token, text);
    EXPECT_EQ(profiles.default_profile, text);
  }
}

TEST_F(ProfileFile, KeepsUnknownKeys) {
  write("theme = 'dark'\n[profiles.a]\nurl = 'http://a'\ncolour = 7\n[profiles.b]\ntoken = 'gone'\n");
  change_profiles([](Profiles& profiles) {
    profiles.by_name["a"].token = "new";
    profiles.by_name.erase("b");
  });
  EXPECT_THAT(read_file(profiles_path()), AllOf(HasSubstr("dark"), HasSubstr("colour = 7"), Not(HasSubstr("gone"))));
}

TEST_F(ProfileFile, ReadsWhatWindowsEditorsSave) {
  write("\xEF\xBB\xBF# mine\r\n[profiles.a]\r\nurl = \"http://a\"\r\n");
  EXPECT_EQ(read_profiles().by_name.at("a").url, "http://a");
}

TEST_F(ProfileFile, StartsFromLakanasFileAndLeavesItAlone) {
  const fs::path theirs = home() / "lakana" / "config.toml";
  const std::string content = "default_profile = 'old'\n[profiles.old]\nurl = 'http://old'\n";
  write(content, theirs);
  EXPECT_EQ(read_profiles().default_profile, "old");
  change_profiles([](Profiles& profiles) { profiles.by_name["new"].url = "http://new"; });
  EXPECT_EQ(read_profiles().by_name.size(), 2);
  EXPECT_EQ(read_file(theirs), content);
}

TEST_F(ProfileFile, RefusesALooseModeAndALink) {
  write("");
  fs::permissions(profiles_path(), fs::perms::group_read, fs::perm_options::add);
  EXPECT_THAT(refusal(), HasSubstr("0640"));
  fs::remove(profiles_path());
  write("", home() / "elsewhere");
  fs::create_symlink(home() / "elsewhere", profiles_path());
  EXPECT_THAT(refusal(), HasSubstr("symbolic link"));
}

TEST_F(ProfileFile, NamesTheBadLineButNoToken) {
  write("[profiles.a]\ntoken = secret\n");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("config.toml:2:"), Not(HasSubstr("secret"))));
  write("[profiles.a]\n\nurl = 5\n");
  EXPECT_THAT(refusal(), HasSubstr("config.toml:3: 'url' must be text"));
  write("profiles = 'a'\n");
  EXPECT_THAT(refusal(), HasSubstr("[profiles.NAME]"));
}

TEST_F(ProfileFile, StaysAsItWasWhenAChangeCannotBeStored) {
  write("[profiles.a]\nurl = 'http://a'\n");
  EXPECT_THROW(change_profiles([](Profiles& profiles) { profiles.by_name["b"].token = "t\xFFt"; }), Error);
  EXPECT_EQ(read_profiles().by_name.size(), 1);
}

TEST_F(ProfileFile, LosesNoChangeOfConcurrentWriters) {
  {
    std::vector<std::jthread> writers;
    writers.reserve(6);
    for (int i = 0; i < 6; ++i) {
      writers.emplace_back([i] { change_profiles([i](Profiles& all) { all.by_name[std::to_string(i)].url = "u"; }); });
    }
  }
  EXPECT_EQ(read_profiles().by_name.size(), 6);
}

TEST(WireErrors, KeepKindMessageAndHint) {
  const Error sent(ErrorKind::schema_mismatch, "Line 3 does not fit.", "Mend it.");
  const Error received = error_from_json(error_to_json(sent), http_status(sent.kind()));
  EXPECT_EQ(received.kind(), sent.kind());
  EXPECT_STREQ(received.what(), sent.what());
  EXPECT_EQ(received.hint(), sent.hint());
}

TEST(WireErrors, FallBackOnTheStatus) {
  EXPECT_EQ(error_from_json({{"type", "FromALaterVersion"}}, 409).kind(), ErrorKind::conflict);
  EXPECT_THAT(error_from_json(nullptr, 418).what(), HasSubstr("418"));
}

TEST(Parameters, StayText) {
  EXPECT_EQ(with_parameters("/p", {{"a", "x&y=z #"}, {"a", ""}}), "/p?a=x%26y%3Dz%20%23&a=");
}

}  // namespace
}  // namespace lochan::protocol
