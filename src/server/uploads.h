// Taking a file from a client, within the instance's limits.
#pragma once

#include "server/services.h"

namespace lochan::server {

using TakePiece = std::function<void(std::string_view)>;
using ReadPieces = std::function<void(const TakePiece&)>;

void check_upload_size(const Settings& settings, std::uint64_t bytes);
void read_upload(const Settings& settings, const ReadPieces& read, const TakePiece& take);
// Leaves nothing behind if it fails.
void spool_upload(Services& services, const std::string& uri, const ReadPieces& read);

}  // namespace lochan::server
