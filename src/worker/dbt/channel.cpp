#include "worker/dbt/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <format>

#include "base/file.h"

namespace lochan::worker::dbt {
namespace {

constexpr std::size_t piece_bytes = 256U << 10U;
constexpr std::size_t message_bytes_max = 256U << 20U;
constexpr int stop_check_milliseconds = 50;

// Through the folder's descriptor, since an address has no room for a long path.
bool call_with_address(int (*call)(int, const sockaddr*, socklen_t), int socket, const std::filesystem::path& folder) {
  const File place(folder, O_PATH | O_DIRECTORY);
  sockaddr_un address{.sun_family = AF_UNIX};
  std::format_to(&address.sun_path[0], "/proc/self/fd/{}/socket", place.descriptor());
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

Listener::Listener(const std::filesystem::path& folder)
    : descriptor_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  std::filesystem::remove(folder / "socket");
  if (call_with_address(::bind, descriptor_, folder) && ::listen(descriptor_, SOMAXCONN) == 0) return;
  const Error failure = system_failure("listen in", folder.native());
  ::close(descriptor_);
  throw Error(failure);
}

Listener::~Listener() { ::close(descriptor_); }

std::unique_ptr<Channel> Channel::connect(Job& job, const std::filesystem::path& folder) {
  auto channel = std::make_unique<Channel>(job, ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return call_with_address(::connect, channel->descriptor_, folder) ? std::move(channel) : nullptr;
}

Channel::~Channel() { ::close(descriptor_); }

void Channel::await(short event) const {
  pollfd watched{.fd = descriptor_, .events = event};
  job_->check_not_stopped();
  while (::poll(&watched, 1, stop_check_milliseconds) <= 0) job_->check_not_stopped();
}

void Channel::send(std::string_view bytes) {
  while (!bytes.empty()) {
    await(POLLOUT);
    const auto count = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) throw HungUp();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void Channel::send_file(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  std::string piece(piece_bytes, '\0');
  for (std::uint64_t offset = 0; offset < file.size(); offset += piece_bytes)
    send(std::string_view(piece).substr(0, file.read_at(offset, piece)));
}

void Channel::receive_more() {
  await(POLLIN);
  ssize_t count = 0;
  received_.resize_and_overwrite(received_.size() + piece_bytes, [&](char* bytes, std::size_t size) {
    count = ::read(descriptor_, bytes + size - piece_bytes, piece_bytes);
    return size - piece_bytes + std::max<ssize_t>(count, 0);
  });
  if (count == 0 || (count < 0 && errno != EAGAIN)) throw HungUp();
}

std::string Channel::receive_line() {
  std::size_t end = 0;
  for (std::size_t searched = 0; (end = received_.find('\n', searched)) == std::string::npos; receive_more()) {
    searched = received_.size();
    if (searched > message_bytes_max) {
      throw Error(ErrorKind::too_large, std::format("dbt has rendered more than {} MiB.", message_bytes_max >> 20U),
                  "Split the project, or put long lists of values into a seed.");
    }
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void Channel::receive_file(std::int64_t size, const std::filesystem::path& path) {
  File file(path, O_WRONLY | O_CREAT | O_EXCL);
  while (size > 0) {
    if (received_.empty()) receive_more();
    const std::int64_t count = std::min(size, std::ssize(received_));
    file.write(std::string_view(received_).substr(0, count));
    received_.erase(0, count);
    size -= count;
  }
}

}  // namespace lochan::worker::dbt
