// Which files make up a dbt project, in a folder or a commit.
#pragma once

#include <functional>

#include "model/common.h"
#include "project/source_files.h"

namespace lochan::project {

inline constexpr std::string_view dbt_project_file = "dbt_project.yml";

// One that also has assets and settings of ours is ours.
bool is_dbt_project(const std::vector<SourceFile>& files);
bool is_dbt_data(std::string_view path);  // Such a file may be large, and need not be text.

bool may_hold_dbt_files(std::string_view folder);
// Takes those of the paths that dbt may read. A profile, which holds passwords, is never among them.
std::vector<SourceFile> gather_dbt_files(const Texts& paths, const std::function<SourceFile(const std::string&)>& read);
// With the local packages and the sources' files that lie outside it.
std::vector<SourceFile> read_dbt_folder(const std::filesystem::path& root);

// The `name` in its dbt_project.yml, if that can name a repository.
std::optional<std::string> dbt_project_name(const std::filesystem::path& root);
// The variables of this shell that its files name in a call of env_var, and that may leave this machine. Any other
// that it might ask for has the value "(withheld)", which makes that call fail rather than take its default.
TextMap env_vars_for(const std::vector<SourceFile>& files, const TextMap& shell);
// Those keys of its profiles.yml that would change results in dbt, and have no effect here.
Texts unheeded_profile_keys(const std::filesystem::path& root);

}  // namespace lochan::project
