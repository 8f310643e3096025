#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <format>

#include <sys/stat.h>
#include "base/error.h"
#include "base/file.h"
#include "storage/joint_flush.h"
#include "storage/store.h"

namespace lochan::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view scheme = "file://";

fs::path path_of(const std::string& given) {
  const std::string uri = canonical(given);
  if (!uri.starts_with(scheme)) throw Error(ErrorKind::storage, std::format("{} is not a file:// location.", uri));
  return uri.substr(scheme.size());
}

// A durable file is only as durable as the folders that lead to it.
void create_folders(const fs::path& folder, Durability durability, int height = 0) {
  if (fs::is_directory(folder)) return;
  create_folders(folder.parent_path(), Durability::durable, height + 1);
  fs::create_directory(folder);
  // Above a table's own two levels, other writers rely on a folder as soon as it is there.
  if (durability == Durability::durable && (height > 1 || !JointFlush::defer(folder.parent_path())))
    sync_folder(folder.parent_path());
}

// Files and folders may vanish while they are listed.
void add_objects(const fs::path& folder, Depth depth, std::vector<ObjectInfo>& found) {
  std::error_code failure;
  const fs::directory_iterator entries(folder, failure);
  if (failure && failure != std::errc::no_such_file_or_directory) {
    throw Error(ErrorKind::storage, std::format("Cannot list {}: {}.", folder.string(), failure.message()));
  }
  for (const fs::directory_entry& entry : entries) {
    struct stat status{};
    if (::lstat(entry.path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode) && depth == Depth::all) add_objects(entry.path(), depth, found);
    if (!S_ISREG(status.st_mode)) continue;
    found.push_back({.uri = std::string(scheme) + entry.path().string(),
                     .size_bytes = status.st_size,
                     .modified = Time(std::chrono::seconds(status.st_mtim.tv_sec)) +
                                 std::chrono::microseconds(status.st_mtim.tv_nsec / 1000)});
  }
}

class LocalReader final : public Reader {
 public:
  explicit LocalReader(const fs::path& path) : file_(path, O_RDONLY), size_(file_.size()) {}
  [[nodiscard]] std::uint64_t size() const override { return size_; }
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override { return file_.read_at(offset, buffer); }

 private:
  File file_;
  std::uint64_t size_;
};

class LocalWriter final : public Writer {
 public:
  LocalWriter(const fs::path& path, Durability durability)
      : path_(path), file_(path, O_WRONLY | O_CREAT | O_EXCL, 0666), durability_(durability) {}
  ~LocalWriter() override {
    if (!finished_) ::unlink(path_.c_str());
  }

  // The disk works while the rest is still being made, and `finish` waits only for the end.
  void write(std::string_view bytes) override {
    constexpr off_t stretch_bytes = 32 << 20;
    file_.write(bytes);
    written_ += std::ssize(bytes);
    if (durability_ != Durability::durable || written_ - started_ < stretch_bytes) return;
    ::sync_file_range(file_.descriptor(), started_, written_ - started_, SYNC_FILE_RANGE_WRITE);
    started_ = written_;
  }

  void finish() override {
    if (durability_ == Durability::durable) {
      if (!JointFlush::defer(path_)) file_.sync();
      if (!JointFlush::defer(path_.parent_path())) sync_folder(path_.parent_path());
    }
    finished_ = true;
  }

 private:
  fs::path path_;
  File file_;
  Durability durability_;
  off_t written_ = 0;
  off_t started_ = 0;
  bool finished_ = false;
};

class LocalStore final : public Store {
 public:
  std::unique_ptr<Reader> open(const std::string& uri) override { return std::make_unique<LocalReader>(path_of(uri)); }

  std::unique_ptr<Writer> create(const std::string& uri, Durability durability) override {
    const fs::path path = path_of(uri);
    create_folders(path.parent_path(), durability);
    return std::make_unique<LocalWriter>(path, durability);
  }

  bool exists(const std::string& uri) override { return fs::exists(path_of(uri)); }

  std::vector<ObjectInfo> list(const std::string& folder, Depth depth) override {
    std::vector<ObjectInfo> found;
    add_objects(path_of(folder), depth, found);
    return found;
  }

  void move(const std::string& from, const std::string& to) override {
    const fs::path target = path_of(to);
    create_folders(target.parent_path(), Durability::durable);
    if (::rename(path_of(from).c_str(), target.c_str()) != 0) throw system_failure("write", target.native());
    if (!JointFlush::defer(target.parent_path())) sync_folder(target.parent_path());
  }

  void discard(const std::string& uri) noexcept override {
    if (uri.starts_with(scheme)) ::unlink(uri.c_str() + scheme.size());
  }

  void discard_below(const std::string& prefix) noexcept override {
    std::error_code ignored;
    if (prefix.starts_with(scheme)) fs::remove_all(prefix.substr(scheme.size()), ignored);
  }
};

}  // namespace

Store& local_store() {
  static LocalStore store;
  return store;
}

}  // namespace lochan::storage
