#include "worker/dbt/project_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <format>

#include "base/codec.h"
#include "base/hash.h"
#include "base/ids.h"
#include "project/load.h"

namespace lochan::worker::dbt {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t idle_versions_max = 4;
constexpr std::size_t idle_projects_max = 32;

// From these dbt learns what has changed since it parsed the project last.
std::string checksums_of(const SourceFiles& files) {
  TextMap checksums;
  for (const project::SourceFile& file : files) checksums[file.path] = sha256_hex(file.content).substr(0, 32);
  checksums.erase(project::given_values_path);  // Only a version's archive has it.
  return encode_text(checksums);
}

void write_code(const fs::path& folder, const SourceFiles& files, const std::string& checksums) {
  write_files(folder, files);
  write_files(folder, {{.path = ".lochan/checksums.json", .content = checksums}});
}

// Those used longest ago go, unless someone holds their lock.
void drop_idle_folders(const fs::path& parent, std::size_t kept) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(parent)) {
    if (!entry.path().has_extension()) by_use.emplace(entry.last_write_time(ignored), entry.path());
  }
  for (const auto& [used, folder] : by_use | std::views::drop(kept)) {
    if (fs::file_time_type::clock::now() - used < std::chrono::minutes(1)) continue;
    if (File lock(fs::path(folder) += ".lock", O_RDWR | O_CREAT); lock.try_lock()) {
      const fs::path leaving = fs::path(folder) += '.' + new_id();
      fs::rename(folder, leaving, ignored);
      fs::remove_all(leaving, ignored);
      fs::remove(fs::path(folder) += ".lock", ignored);
    }
  }
}

}  // namespace

fs::path project_folder(const Job& job, const std::string& repository) {
  const std::string owner = encode_text(Texts{job.assignment.storage.root, job.assignment.user, repository});
  const fs::path all = job.resources.hot_folder.parent_path() / "dbt";
  const fs::path folder = all / sha256_hex(owner).substr(0, 24);
  if (fs::create_directories(folder / "code")) drop_idle_folders(all, idle_projects_max);
  fs::last_write_time(folder, fs::file_time_type::clock::now());
  return fs::canonical(folder);
}

CodeFolder::CodeFolder(const fs::path& project, const SourceFiles& files) {
  const std::string checksums = checksums_of(files);
  path_ = project / "code" / sha256_hex(checksums);
  open([&](const fs::path& folder) { write_code(folder, files, checksums); });
}

CodeFolder::CodeFolder(const fs::path& project, Job& job) : path_(project / "code" / task_of(job).program.code_sha256) {
  open([&](const fs::path& folder) {
    const SourceFiles files = deployed_code(job);
    write_code(folder, files, checksums_of(files));
  });
}

void CodeFolder::open(const std::function<void(const fs::path&)>& fill) {
  ::flock(lock_.emplace(fs::path(path_) += ".lock", O_RDWR | O_CREAT).descriptor(), LOCK_SH);
  std::error_code missing;
  fs::last_write_time(path_, fs::file_time_type::clock::now(), missing);
  if (!missing) return;
  const fs::path partial = fs::path(path_) += '.' + new_id();
  fill(partial);
  std::error_code overtaken;
  fs::rename(partial, path_, overtaken);
  fs::remove_all(partial);
  drop_idle_folders(path_.parent_path(), idle_versions_max);
}

}  // namespace lochan::worker::dbt
