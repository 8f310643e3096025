#include <git2.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "project/dbt_files.h"
#include "repository/git.h"
#include "repository/repository.h"

namespace lochan::repository {
namespace {

using project::SourceFile;

// Git shares equal folders, so a small repository can list any number of entries.
constexpr std::size_t entries_max = 200'000;
constexpr std::size_t path_bytes_max = 4096;
constexpr std::size_t sha_digits = 40;
constexpr std::string_view branches = "refs/heads/";
constexpr std::string_view tags = "refs/tags/";

using Reference = std::unique_ptr<git_reference, Release<git_reference_free>>;
using ReferenceIterator = std::unique_ptr<git_reference_iterator, Release<git_reference_iterator_free>>;
using Object = std::unique_ptr<git_object, Release<git_object_free>>;
using Commit = std::unique_ptr<git_commit, Release<git_commit_free>>;
using Tree = std::unique_ptr<git_tree, Release<git_tree_free>>;
using Blob = std::unique_ptr<git_blob, Release<git_blob_free>>;
using Database = std::unique_ptr<git_odb, Release<git_odb_free>>;
using StatusList = std::unique_ptr<git_status_list, Release<git_status_list_free>>;

Repository open(const std::filesystem::path& path) {
  start_library();
  git_repository* raw = nullptr;
  const int code = git_repository_open_ext(&raw, path.c_str(), GIT_REPOSITORY_OPEN_NO_SEARCH, nullptr);
  if (code == GIT_ENOTFOUND) {
    throw Error(ErrorKind::not_found, std::format("{} is not the root of a git repository.", path.string()),
                "Run `git init` there and commit the project, or use `lochan build`, which needs no git.");
  }
  if (code == GIT_EOWNER) {
    throw Error(ErrorKind::invalid, std::format("The git repository {} belongs to another user.", path.string()),
                "As the user who runs Lochan, add it with `git config --global --add safe.directory`.");
  }
  checked(code);
  return Repository(raw);
}

// Unset for a reference that leads to no commit.
std::optional<git_oid> commit_of(const git_reference* reference) {
  git_object* raw = nullptr;
  const int code = git_reference_peel(&raw, reference, GIT_OBJECT_COMMIT);
  if (code == GIT_ENOTFOUND || code == GIT_EPEEL || code == GIT_EINVALIDSPEC) return std::nullopt;
  checked(code);
  return *git_object_id(Object(raw).get());
}

struct NamedReference {
  std::string full_name;
  std::string name;
  Reference reference;
};

std::vector<NamedReference> branches_and_tags(git_repository* repository) {
  const auto iterator = make<ReferenceIterator>(git_reference_iterator_new, repository);
  std::vector<NamedReference> found;
  git_reference* raw = nullptr;
  for (int code = 0; (code = git_reference_next(&raw, iterator.get())) != GIT_ITEROVER;) {
    checked(code);
    Reference reference(raw);
    const std::string full_name = git_reference_name(raw);
    if (!full_name.starts_with(branches) && !full_name.starts_with(tags)) continue;
    found.push_back({.full_name = full_name,
                     .name = full_name.substr(full_name.starts_with(tags) ? tags.size() : branches.size()),
                     .reference = std::move(reference)});
  }
  return found;
}

git_oid resolve_head(git_repository* repository) {
  if (checked(git_repository_head_unborn(repository)) == 1) {
    throw Error(ErrorKind::not_found, "The repository's current branch has no commits.",
                "Commit the project first, or name another branch with --ref.");
  }
  git_oid id{};
  checked(git_reference_name_to_id(&id, repository, "HEAD"));
  return id;
}

git_oid resolve_sha(git_repository* repository, std::string_view sha) {
  git_oid id{};
  checked(git_oid_fromstrn(&id, sha.data(), sha.size()));
  git_commit* raw = nullptr;
  if (git_commit_lookup(&raw, repository, &id) < 0) {
    throw Error(ErrorKind::not_found, std::format("The repository has no commit {}.", sha),
                "Push or fetch the commit into it first.");
  }
  const Commit commit(raw);
  std::vector<git_oid> tips;
  for (const NamedReference& named : branches_and_tags(repository)) {
    if (const auto tip = commit_of(named.reference.get())) tips.push_back(*tip);
  }
  if (checked(git_graph_reachable_from_any(repository, &id, tips.data(), tips.size())) == 1) return id;
  throw Error(ErrorKind::invalid, std::format("No branch or tag contains the commit {}.", sha),
              "Put it on a branch, or tag it.");
}

git_oid resolve(git_repository* repository, std::string_view ref) {
  if (ref.empty() || ref == "HEAD") return resolve_head(repository);
  const bool is_hex = std::ranges::all_of(ref, [](unsigned char c) { return std::isxdigit(c) != 0; });
  if (is_hex && ref.size() == sha_digits) return resolve_sha(repository, ref);

  std::optional<git_oid> found;
  std::vector<std::string> names{"HEAD"};
  for (const NamedReference& named : branches_and_tags(repository)) {
    names.push_back(named.name);
    const auto id = named.name == ref || named.full_name == ref ? commit_of(named.reference.get()) : std::nullopt;
    if (!id) continue;
    if (found && git_oid_equal(&*found, &*id) == 0) {
      throw Error(ErrorKind::invalid, std::format("{} is both a branch and a tag, on different commits.", excerpt(ref)),
                  std::format("Write {}{} or {}{}.", branches, ref, tags, ref));
    }
    found = id;
  }
  if (found) return *found;
  const std::string nearest = suggestion(ref, names);
  throw Error(ErrorKind::not_found, std::format("The repository has no branch or tag {}.", excerpt(ref)),
              nearest.empty() ? "Give a branch, a tag, HEAD, or all 40 digits of a commit's SHA." : nearest);
}

class TreeReader {
 public:
  explicit TreeReader(git_repository* repository)
      : repository_(repository), database_(make<Database>(git_repository_odb, repository)) {}

  std::vector<SourceFile> read(const git_oid& root) {
    walk(root);
    if (project::is_dbt_project(files_)) return read_dbt_project(root);
    std::erase_if(files_, [](const SourceFile& file) { return file.path == project::dbt_project_file; });
    pass_ = Pass::python_support;
    if (project::has_python_assets(files_)) walk(root);
    std::ranges::sort(files_, {}, &SourceFile::path);
    return std::move(files_);
  }

 private:
  enum class Pass : std::uint8_t { own, python_support, dbt };

  std::vector<SourceFile> read_dbt_project(const git_oid& root) {
    pass_ = Pass::dbt;
    files_.clear();
    bytes_ = 0;
    walk(root);
    std::vector<SourceFile> files =
        project::gather_dbt_files(blobs_ | std::views::keys | std::ranges::to<Texts>(), [&](const std::string& path) {
          SourceFile file = read_blob(path, blobs_.at(path));
          project::check_project_size(0, bytes_ += file.content.size());
          return file;
        });
    // A link among the packages is one that `dbt deps` has made for a local one.
    std::erase_if(files_, [](const SourceFile& link) {
      return link.path.starts_with("dbt_packages/") ||
             (link.path.contains('.') && !link.path.ends_with(".sql") && !link.path.ends_with(".yml"));
    });
    std::ranges::move(files_, std::back_inserter(files));
    project::check_project_size(files.size(), bytes_);
    return files;
  }

  void walk(const git_oid& root) {
    pending_.emplace_back("", root);
    while (!pending_.empty()) {
      const auto [prefix, id] = std::move(pending_.back());
      pending_.pop_back();
      const auto tree = make<Tree>(git_tree_lookup, repository_, &id);
      for (std::size_t i = 0; i < git_tree_entrycount(tree.get()); ++i) {
        const git_tree_entry* entry = git_tree_entry_byindex(tree.get(), i);
        visit(prefix + git_tree_entry_name(entry), git_tree_entry_filemode(entry), *git_tree_entry_id(entry));
      }
    }
  }

  [[nodiscard]] bool is_wanted(const std::string& path, git_filemode_t mode) const {
    if (pass_ == Pass::dbt)
      return (mode != GIT_FILEMODE_TREE && mode != GIT_FILEMODE_COMMIT) || project::may_hold_dbt_files(path);
    if (pass_ == Pass::own) {
      return project::is_settings_file(path) || project::is_in_project_folder(path) ||
             path == project::dbt_project_file ||
             (mode == GIT_FILEMODE_TREE ? project::may_hold_macros(path) : project::is_macro_file(path));
    }
    return mode == GIT_FILEMODE_TREE ? project::may_hold_python_support(path) : project::is_python_support(path);
  }

  void visit(const std::string& path, git_filemode_t mode, const git_oid& id) {
    if (++entry_count_ > entries_max || path.size() > path_bytes_max) {
      throw Error(ErrorKind::too_large,
                  std::format("The project's folders hold more than {} entries, or a path of more than {} bytes.",
                              entries_max, path_bytes_max),
                  "Keep only assets and checks under assets/ and checks/.");
    }
    if (!is_wanted(path, mode)) return;
    if (mode == GIT_FILEMODE_COMMIT) {
      throw Error(ErrorKind::invalid, std::format("{} is a git submodule, whose files a deploy cannot read.", path),
                  "Commit the files themselves, or deploy that repository on its own.");
    }
    if (mode == GIT_FILEMODE_TREE) {
      pending_.emplace_back(path + '/', id);
    } else if (mode == GIT_FILEMODE_LINK) {
      files_.push_back({.path = path, .is_symlink = true});
    } else if (pass_ == Pass::dbt) {
      blobs_[path] = id;
    } else if (pass_ == Pass::python_support || project::is_project_file(path) || path == project::dbt_project_file) {
      files_.push_back(read_blob(path, id));
      bytes_ += files_.back().content.size();
    }
    project::check_project_size(files_.size(), bytes_);
  }

  SourceFile read_blob(const std::string& path, const git_oid& id) {
    std::size_t size = 0;
    git_object_t type = GIT_OBJECT_INVALID;
    checked(git_odb_read_header(&size, &type, database_.get(), &id));
    if (size > project::bytes_max_of(path)) return {.path = path, .is_too_large = true};
    const auto blob = make<Blob>(git_blob_lookup, repository_, &id);
    const auto* bytes = static_cast<const char*>(git_blob_rawcontent(blob.get()));
    return {.path = path, .content = std::string(bytes, git_blob_rawsize(blob.get()))};
  }

  git_repository* repository_;
  Database database_;
  std::vector<std::pair<std::string, git_oid>> pending_;
  std::vector<SourceFile> files_;
  std::size_t entry_count_ = 0;
  std::size_t bytes_ = 0;
  Pass pass_ = Pass::own;
  std::map<std::string, git_oid> blobs_;  // Of a dbt project.
};

// This only feeds a warning, so a working tree that is absent or cannot be compared does not stop a deploy.
bool has_uncommitted_changes(git_repository* repository, const std::vector<SourceFile>& files) {
  git_status_options options{};
  checked(git_status_options_init(&options, GIT_STATUS_OPTIONS_VERSION));
  options.flags =
      GIT_STATUS_OPT_INCLUDE_UNTRACKED | GIT_STATUS_OPT_RECURSE_UNTRACKED_DIRS | GIT_STATUS_OPT_EXCLUDE_SUBMODULES;
  git_status_list* raw = nullptr;
  if (git_status_list_new(&raw, repository, &options) < 0) return false;
  const StatusList changes(raw);
  for (std::size_t i = 0; i < git_status_list_entrycount(raw); ++i) {
    const git_status_entry* entry = git_status_byindex(raw, i);
    for (const git_diff_delta* delta : {entry->head_to_index, entry->index_to_workdir}) {
      if (delta != nullptr && (project::is_project_file(delta->new_file.path) ||
                               std::ranges::contains(files, std::string_view(delta->new_file.path), &SourceFile::path)))
        return true;
    }
  }
  return false;
}

}  // namespace

Checkout read_commit(const std::filesystem::path& repository, std::string_view ref) {
  const std::scoped_lock lock(library_options);
  const Repository opened = open(repository);
  const git_oid id = resolve(opened.get(), ref);
  const auto commit = make<Commit>(git_commit_lookup, opened.get(), &id);
  Checkout checkout{.commit_sha = git_oid_tostr_s(&id),
                    .files = TreeReader(opened.get()).read(*git_commit_tree_id(commit.get()))};
  checkout.has_uncommitted_changes = has_uncommitted_changes(opened.get(), checkout.files);
  return checkout;
}

}  // namespace lochan::repository
