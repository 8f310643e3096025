// An artifact as files on this machine.
#pragma once

#include <filesystem>
#include <functional>

#include "protocol/artifact_manifest.h"

namespace lochan::protocol {

// Of a file or a folder. Names, kinds and sizes are all checked before any file is read. `on_progress` gets the bytes
// read so far, and their total.
ArtifactManifest scan_artifact(const std::filesystem::path& path, const ArtifactLimits& limits,
                               const std::function<void(std::int64_t, std::int64_t)>& on_progress);
// Where one of its files is.
std::filesystem::path place_in_artifact(const std::filesystem::path& path, const ArtifactManifest& manifest,
                                        const ArtifactFile& file);

using Pieces = std::function<void(std::string_view)>;
// Makes the files in a folder that is absent or empty, or else leaves that as it was. Throws `corrupt` for content that
// does not match the manifest.
void fill_with_artifact(const std::filesystem::path& folder, const ArtifactManifest& manifest,
                        const std::function<void(const ArtifactFile&, const Pieces&)>& fetch);

}  // namespace lochan::protocol
