#include "server/uploads.h"

#include <format>

#include "base/text.h"

namespace lochan::server {

void check_upload_size(const Settings& settings, std::uint64_t bytes) {
  const std::int64_t limit = settings.upload_bytes_max.value_or(INT64_MAX);
  if (std::cmp_less_equal(bytes, limit)) return;
  throw Error(ErrorKind::too_large,
              std::format("The file is over this instance's limit of {}.", counted(limit, "byte")),
              "Split it, or raise LOCHAN_APPEND__MAX_BYTES.");
}

void read_upload(const Settings& settings, const ReadPieces& read, const TakePiece& take) {
  std::uint64_t bytes = 0;
  read([&](std::string_view piece) {
    check_upload_size(settings, bytes += piece.size());
    take(piece);
  });
}

void spool_upload(Services& services, const std::string& uri, const ReadPieces& read) {
  const auto leave = [](Services* counted_in) { --counted_in->uploads; };
  const std::unique_ptr<Services, decltype(leave)> place(&services);
  if (++services.uploads > services.settings.uploads_at_once_max.value_or(INT64_MAX))
    throw Error(ErrorKind::busy, "This server is taking as many uploads as it may.", "Try again in a moment.");
  const auto upload = services.scratch.store.create(uri, storage::Durability::scratch);
  read_upload(services.settings, read, [&](std::string_view piece) { upload->write(piece); });
  upload->finish();
}

}  // namespace lochan::server
