#include "protocol/artifact_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <format>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"

namespace lochan::protocol {
namespace {

namespace fs = std::filesystem;

Error file_system_failure(const fs::filesystem_error& error) {
  return {ErrorKind::storage, std::format("Cannot use {}: {}.", error.path1().string(), error.code().message())};
}

ArtifactManifest list_artifact(const fs::path& root, const ArtifactLimits& limits) {
  ArtifactManifest manifest{.is_directory = fs::is_directory(fs::symlink_status(root))};
  const auto take = [&](const fs::path& path, const std::string& name) {
    const fs::file_status status = fs::symlink_status(path);
    if (fs::is_regular_file(status)) {
      manifest.files.push_back({.path = name, .size = static_cast<std::int64_t>(fs::file_size(path))});
    } else if (!fs::exists(status)) {
      throw Error(ErrorKind::storage, std::format("There is no file or folder {}.", path.string()));
    } else if (!fs::is_directory(status)) {
      throw Error(
          ErrorKind::invalid,
          std::format("{} is {}.", excerpt(name), fs::is_symlink(status) ? "a link" : "a device, pipe or socket"),
          "An artifact holds only files and folders. Copy in what it stands for, or remove it.");
    }
  };
  take(root, root.filename());
  if (manifest.is_directory) {
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      take(entry.path(), entry.path().lexically_relative(root));
      if (std::ssize(manifest.files) > limits.files_max) break;
    }
  }
  std::ranges::sort(manifest.files, {}, &ArtifactFile::path);
  manifest.check_size(limits);
  manifest.check_paths();
  return manifest;
}

// Adds those that it makes to `made`, outermost first.
void make_private_folders(const fs::path& folder, std::vector<fs::path>& made) {
  if (folder.empty() || fs::is_directory(folder)) return;
  make_private_folders(folder.parent_path(), made);
  if (::mkdir(folder.c_str(), S_IRWXU) != 0) throw system_failure("create", folder.native());
  made.push_back(folder);
}

void fetch_into(const fs::path& path, const ArtifactFile& wanted,
                const std::function<void(const ArtifactFile&, const Pieces&)>& fetch) {
  const Error corrupt(ErrorKind::corrupt,
                      std::format("The content of {} is not what was uploaded.", excerpt(wanted.path)),
                      "Try again. If it stays so, the stored file is damaged: restore it from a backup, or delete the "
                      "versions that hold it and upload it anew.");
  File file(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW);
  Sha256 digest;
  std::int64_t size = 0;
  fetch(wanted, [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size > wanted.size) throw Error(corrupt);
    digest.add(piece);
    file.write(piece);
  });
  if (digest.hex() != wanted.sha256) throw Error(corrupt);
}

}  // namespace

fs::path place_in_artifact(const fs::path& path, const ArtifactManifest& manifest, const ArtifactFile& file) {
  return manifest.is_directory ? path / file.path : path;
}

ArtifactManifest scan_artifact(const fs::path& path, const ArtifactLimits& limits,
                               const std::function<void(std::int64_t, std::int64_t)>& on_progress) {
  ArtifactManifest manifest;
  try {
    manifest = list_artifact(path, limits);
  } catch (const fs::filesystem_error& error) {
    throw file_system_failure(error);
  }
  const std::int64_t total = manifest.size_bytes();
  std::int64_t done = 0;
  std::string buffer(1U << 20U, '\0');
  for (ArtifactFile& each : manifest.files) {
    const File file(place_in_artifact(path, manifest, each), O_RDONLY | O_NOFOLLOW);
    Sha256 digest;
    for (std::size_t offset = 0, count = 0; (count = file.read_at(offset, buffer)) > 0; offset += count) {
      digest.add(std::string_view(buffer).substr(0, count));
      on_progress(done += static_cast<std::int64_t>(count), total);
    }
    each.sha256 = digest.hex();
  }
  return manifest;
}

void fill_with_artifact(const fs::path& folder, const ArtifactManifest& manifest,
                        const std::function<void(const ArtifactFile&, const Pieces&)>& fetch) {
  const fs::path root = folder.has_filename() ? folder : folder.parent_path();
  const fs::path draft = root / (".partial-" + new_id());
  std::vector<fs::path> made;
  std::vector<fs::path> placed{draft};
  const auto undo = [&] {
    std::error_code ignored;
    for (const fs::path& path : placed) fs::remove_all(path, ignored);
    for (const fs::path& path : made | std::views::reverse) fs::remove(path, ignored);
  };
  try {
    const fs::file_status status = fs::symlink_status(root);
    if (fs::exists(status) && !(fs::is_directory(status) && fs::is_empty(root))) {
      throw Error(ErrorKind::invalid,
                  std::format("{} is {}.", root.string(), fs::is_symlink(status) ? "a link" : "not an empty folder"),
                  "Name a folder that is new or empty.");
    }
    make_private_folders(root, made);
    for (const ArtifactFile& file : manifest.files) {
      std::vector<fs::path> inner;
      make_private_folders((draft / file.path).parent_path(), inner);
      fetch_into(draft / file.path, file, fetch);
    }
    for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(draft), {})) {
      fs::rename(path, root / path.filename());
      placed.push_back(root / path.filename());
    }
    fs::remove(draft);
  } catch (const fs::filesystem_error& error) {
    undo();
    throw file_system_failure(error);
  } catch (...) {
    undo();
    throw;
  }
}

}  // namespace lochan::protocol
