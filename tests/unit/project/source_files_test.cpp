#include "project/source_files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "base/error.h"
#include "project/fixtures.h"
#include "project/scaffold.h"
#include "temporary_folder.h"

namespace lochan::project {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

void save(const fs::path& path, const std::string& content) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << content;
}

TEST(Folder, GivesOnlyProjectFilesAndFollowsNoLink) {
  const TemporaryFolder folder;
  for (const char* path : {"lochan.yaml", "assets/s/a.sql", "assets/s/a.sql~", "assets/s/#a.sql#", "assets/s/._a.sql",
                           "assets/.old/a.sql", "assets/notes.md", "other/b.sql", "checks/s/a/c.sql"}) {
    save(folder.path() / path, "text");
  }
  save(folder.path() / "assets/s/big.sql", std::string(file_bytes_max + 1, ' '));
  fs::create_symlink(folder.path() / "other", folder.path() / "assets/linked");
  fs::create_symlink("nowhere", folder.path() / "assets/s/.#a.sql");

  const Files files = read_folder(folder.path());
  using testing::FieldsAre;
  EXPECT_THAT(
      files,
      ElementsAre(FieldsAre("assets/linked", "", true, false), FieldsAre("assets/s/a.sql", "text", false, false),
                  FieldsAre("assets/s/big.sql", "", false, true), FieldsAre("checks/s/a/c.sql", "text", false, false),
                  FieldsAre("lochan.yaml", "text", false, false)));
  EXPECT_THAT(texts(check_files(files)), ElementsAre(HasSubstr("links"), HasSubstr("1 MiB")));
  EXPECT_THROW(read_folder(folder.path() / "absent"), Error);
  EXPECT_THROW(check_project_size(project_files_max + 1, 0), Error);
}

TEST(Folder, TheDefaultRepositoryIsSoughtUpToTheGitRoot) {
  const TemporaryFolder folder;
  const fs::path inner = folder.path() / "a/b";
  fs::create_directories(inner);
  save(folder.path() / "lakana.yaml", "\xEF\xBB\xBFrepo: shop\r\nunknown: 1\r\n");
  EXPECT_EQ(default_repository(folder.path()), "shop");
  EXPECT_EQ(default_repository(inner), std::nullopt);
  fs::create_directory(folder.path() / ".git");
  EXPECT_EQ(default_repository(inner), "shop");
  EXPECT_EQ(find_project_root(inner), fs::canonical(folder.path()));
  save(folder.path() / "a/.git", "gitdir: elsewhere");
  EXPECT_EQ(find_project_root(inner), std::nullopt);

  save(inner / "lochan.yaml", "");
  EXPECT_EQ(default_repository(inner), std::nullopt);
  save(inner / "lochan.yaml", "repo: [");
  EXPECT_THAT([&] { default_repository(inner); }, testing::ThrowsMessage<Error>(HasSubstr("lochan.yaml:1: ")));
}

TEST(Scaffold, LoadsUnedited) {
  for (const bool with_sample : {false, true}) {
    const LoadedProject project = load(scaffold("null", with_sample));
    EXPECT_THAT(texts(project.problems), testing::IsEmpty());
    EXPECT_THAT(project.warnings, testing::IsEmpty());
    EXPECT_TRUE(project.outside_reads.empty());
    EXPECT_EQ(project.manifest.repo, "null");
    EXPECT_EQ(project.manifest.assets.size(), with_sample ? 3 : 0);
    EXPECT_EQ(project.manifest.checks.size(), with_sample ? 1 : 0);
  }
  EXPECT_THROW(scaffold("a\"b", true), Error);
}

}  // namespace
}  // namespace lochan::project
