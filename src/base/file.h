#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace lochan {

// An open local file or folder. Failures throw `storage` errors that name the path.
class File {
 public:
  // `flags` and `mode` as for open(2). Child processes do not inherit the descriptor.
  File(std::filesystem::path path, int flags, mode_t mode = 0600);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const;

  // Fills the buffer unless the file ends first, and returns the count. Safe from several threads.
  [[nodiscard]] std::size_t read_at(std::uint64_t offset, std::span<char> buffer) const;
  void write(std::string_view bytes);
  void sync();

  // Takes an exclusive lock that ends with this object or this process; false if another holds it.
  bool try_lock();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Also reads pipes.
std::string read_file(const std::filesystem::path& path);

// Readers see the old content or the new, also after a crash.
void replace_file(const std::filesystem::path& path, std::string_view content, mode_t mode = 0600);

// Makes the folder's entries survive a loss of power.
void sync_folder(const std::filesystem::path& folder);

}  // namespace lochan
