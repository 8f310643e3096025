#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <format>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "repository/repository.h"

namespace lochan::repository {
namespace {

la_ssize_t append_to_string(archive* /*writer*/, void* target, const void* bytes, std::size_t count) noexcept {
  try {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), count);
    return static_cast<la_ssize_t>(count);
  } catch (const std::exception&) {
    return -1;
  }
}

// Whoever unpacks the archive must get nothing outside the folder.
void check_path(const std::string& path) {
  if (path.empty() || path.starts_with('/') || path.contains('\0') || std::ranges::contains(split(path, '/'), "..")) {
    throw Error(ErrorKind::invalid, std::format("{} is not a path inside the project.", excerpt(path)));
  }
}

}  // namespace

std::string pack(const std::vector<project::SourceFile>& files) {
  std::vector<const project::SourceFile*> sorted;
  sorted.reserve(files.size());
  for (const project::SourceFile& file : files) {
    check_path(file.path);
    sorted.push_back(&file);
  }
  std::ranges::stable_sort(sorted, {}, &project::SourceFile::path);

  std::string packed;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t result) {
    if (result >= 0) return;
    const char* cause = archive_error_string(writer.get());
    throw Error(ErrorKind::internal,
                std::format("Cannot pack the project: {}.", cause != nullptr ? cause : "no memory"));
  };
  // Unlike pax, the GNU format stores a name's bytes whatever the locale.
  check(archive_write_set_format_gnutar(writer.get()));
  check(archive_write_add_filter_gzip(writer.get()));
  check(archive_write_set_filter_option(writer.get(), "gzip", "timestamp", nullptr));
  // Each build packs the project, seeds and all.
  check(archive_write_set_filter_option(writer.get(), "gzip", "compression-level", "1"));
  check(archive_write_set_bytes_in_last_block(writer.get(), 1));
  check(archive_write_open(writer.get(), &packed, nullptr, append_to_string, nullptr));
  for (const project::SourceFile* file : sorted) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(entry.get(), file->path.c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_perm(entry.get(), 0644);
    archive_entry_set_size(entry.get(), std::ssize(file->content));
    check(archive_write_header(writer.get(), entry.get()));
    check(archive_write_data(writer.get(), file->content.data(), file->content.size()));
  }
  check(archive_write_close(writer.get()));
  return packed;
}

std::vector<project::SourceFile> unpack(std::string_view packed) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  const auto check = [](bool is_good) {
    if (!is_good) throw Error(ErrorKind::corrupt, "The project's archive is damaged.");
  };
  archive_read_support_format_gnutar(reader.get());
  archive_read_support_filter_gzip(reader.get());
  check(archive_read_open_memory(reader.get(), packed.data(), packed.size()) == ARCHIVE_OK);
  std::vector<project::SourceFile> files;
  archive_entry* entry = nullptr;
  for (int code = 0; (code = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    check(code >= ARCHIVE_WARN && archive_entry_pathname(entry) != nullptr);
    project::SourceFile& file =
        files.emplace_back(archive_entry_pathname(entry), std::string(archive_entry_size(entry), '\0'));
    check_path(file.path);
    check(archive_read_data(reader.get(), file.content.data(), file.content.size()) == std::ssize(file.content));
  }
  return files;
}

}  // namespace lochan::repository
