#include "project/dbt_files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace lochan::project {
namespace {

using testing::ElementsAre;

TEST(DbtFiles, LeaveOutProfilesAndStrayData) {
  const Texts paths{".env",         "data/a.parquet", "dbt_project.yml",  "key.json",
                    "models/s.yml", "profiles.yml",   "secrets/key.json", "seeds/a.csv"};
  const auto read = [](const std::string& path) {
    return SourceFile{.path = path, .content = path == "models/s.yml" ? "external_location: data/{name}.parquet" : ""};
  };
  EXPECT_THAT(gather_dbt_files(paths, read) | std::views::transform(&SourceFile::path) | std::ranges::to<Texts>(),
              ElementsAre("data/a.parquet", "dbt_project.yml", "models/s.yml", "seeds/a.csv"));
}

TEST(DbtFiles, GetOnlyTheVariablesThatTheyName) {
  const TextMap shell{{"A", "a"}, {"B", "b"}, {"C", "c"}, {"DBT_ENV_SECRET_X", "x"}};
  const std::string model = R"({{ env_var("B") }} {{ env_var ('A', 1) }} env_var('DBT_ENV_SECRET_X') env_var('D'))";
  EXPECT_EQ(
      env_vars_for({{.path = "m.sql", .content = model}, {.path = "README.md", .content = "env_var('C')"}}, shell),
      (TextMap{{"A", "a"}, {"B", "b"}, {"DBT_ENV_SECRET_X", "(withheld)"}}));
  EXPECT_EQ(env_vars_for({{.path = "m.sql", .content = "env_var('A' ~ n)"}}, shell).at("C"), "(withheld)");
}

}  // namespace
}  // namespace lochan::project
