#include "repository/repository.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <format>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "temporary_folder.h"

namespace lochan::repository {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

// Real git and tar make and read the files.
class Repository : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(root()); }

  [[nodiscard]] std::filesystem::path root() const { return folder_.path() / "project"; }

  std::string shell(const std::string& script) {
    const std::string command = std::format(
        "set -e; cd '{}'; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE\n"
        "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1\n"
        "git() {{ command git -c user.name=Test -c user.email=test@example.org \"$@\"; }}\n"
        "{{ {}; }} >../output",
        root().string(), script);
    EXPECT_EQ(std::system(command.c_str()), 0) << script;  // NOLINT(*command-processor, *env33-c, *mt-unsafe)
    return std::string(trim(read_file(folder_.path() / "output")));
  }

  std::string commit(const std::string& script) {
    return shell(script + "; git add -A; git commit -qm change; git rev-parse HEAD");
  }

  std::string start() { return commit("test -d .git || git init -qb main; echo one >lochan.yaml"); }

  // The message and the hint.
  [[nodiscard]] std::string refusal(std::string_view ref) const {
    try {
      return "read " + read_commit(root(), ref).commit_sha;
    } catch (const Error& error) {
      return error.what() + (' ' + error.hint());
    }
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Repository, ReadsTheProjectFilesOfTheCommitAndNotTheWorkingTree) {
  start();
  const std::string sha = commit(
      "mkdir -p assets/s other; echo a >assets/s/a.sql; touch assets/s/.b.sql assets/notes.md other/c.sql;"
      "ln -s ../other assets/linked; ln -s lochan.yaml ignored; head -c 1048577 /dev/zero >assets/s/big.sql");
  shell("echo more >>assets/notes.md");
  EXPECT_FALSE(read_commit(root(), "").has_uncommitted_changes);
  shell("mkdir assets/new; touch assets/new/d.sql");
  EXPECT_TRUE(read_commit(root(), "").has_uncommitted_changes);
  shell("rm -r assets/new; echo changed >assets/s/a.sql");

  const Checkout checkout = read_commit(root(), "");
  EXPECT_EQ(checkout.commit_sha, sha);
  EXPECT_TRUE(checkout.has_uncommitted_changes);
  EXPECT_THAT(
      checkout.files,
      ElementsAre(FieldsAre("assets/linked", "", true, false), FieldsAre("assets/s/a.sql", "a\n", false, false),
                  FieldsAre("assets/s/big.sql", "", false, true), FieldsAre("lochan.yaml", "one\n", false, false)));

  shell("git clone -q --bare . ../bare");
  const Checkout bare = read_commit(root() / "../bare", "main");
  EXPECT_EQ(bare.files.size(), 4);
  EXPECT_FALSE(bare.has_uncommitted_changes);
}

TEST_F(Repository, ResolvesBranchesTagsAndContainedCommits) {
  const std::string first = start();
  const std::string second = commit("echo two >lochan.yaml");
  const std::string third = commit("git tag -am release v1; git branch topic/a; echo three >lochan.yaml");
  for (const char* ref : {"v1", "topic/a", "refs/tags/v1"}) EXPECT_EQ(refusal(ref), "read " + second);
  EXPECT_EQ(refusal("HEAD"), "read " + third);
  EXPECT_EQ(refusal(third), "read " + third);
  EXPECT_EQ(refusal(to_upper(first)), "read " + first);
}

TEST_F(Repository, NamesWhyARefCannotBeRead) {
  EXPECT_THAT(refusal(""), HasSubstr("git init"));
  shell("git init -qb main");
  EXPECT_THAT(refusal(""), HasSubstr("no commits"));
  const std::string sha = start();
  const std::string loose = shell("git commit-tree -m loose 'HEAD^{tree}'");
  shell(std::format("git update-ref refs/pull/1 {0}; git tag tree 'HEAD^{{tree}}'", loose));
  EXPECT_THAT(refusal("mian"), HasSubstr("Did you mean 'main'?"));
  EXPECT_THAT(refusal(sha.substr(0, 8)), HasSubstr("40 digits"));
  EXPECT_THAT(refusal(std::string(40, 'a')), HasSubstr("has no commit"));
  EXPECT_THAT(refusal(loose), HasSubstr("No branch or tag contains"));
  for (const char* ref : {"refs/pull/1", "main~0", "../HEAD", "tree"}) {
    EXPECT_THAT(refusal(ref), HasSubstr("no branch or tag"));
  }
  shell("git tag main " + loose);
  EXPECT_THAT(refusal("main"), HasSubstr("both a branch and a tag"));
  EXPECT_EQ(refusal("refs/heads/main"), "read " + sha);
}

TEST_F(Repository, RefusesASubmoduleAmongTheAssets) {
  shell(std::format("git update-index --add --cacheinfo 160000,{},assets/shared; git commit -qm add", start()));
  EXPECT_THAT(refusal(""), HasSubstr("assets/shared is a git submodule"));
}

TEST_F(Repository, PacksReproduciblyForTar) {
  const std::string long_path = "assets/é/" + std::string(150, 'a') + ".sql";
  const std::string packed = pack({{"lochan.yaml", ""}, {long_path, "SELECT 1"}});
  EXPECT_EQ(packed, pack({{long_path, "SELECT 1"}, {"lochan.yaml", ""}}));
  EXPECT_EQ(packed.substr(4, 4), std::string(4, '\0')) << "gzip's time stamp";
  replace_file(root() / "code.tar.gz", packed);
  shell("tar -xzf code.tar.gz 2>/dev/null");
  EXPECT_THAT(project::read_folder(root()),
              ElementsAre(FieldsAre(long_path, "SELECT 1", false, false), FieldsAre("lochan.yaml", "", false, false)));
  EXPECT_THROW(pack({{"assets/../../a.sql", ""}}), Error);
}

}  // namespace
}  // namespace lochan::repository
