#include "protocol/webhook.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace lochan::protocol {
namespace {

constexpr long webhook_limit_ms = 10'000;
constexpr std::size_t addresses_tried_max = 3;

using Address = std::array<unsigned char, 16>;  // An IPv4 address as ::ffff:a.b.c.d.

enum class Reach : std::uint8_t { open, inner, loopback, never };

struct Block {
  const char* first;
  int bits;
  Reach reach;
};

// From IANA's registries of special addresses, and the clouds' metadata services. The first match counts.
constexpr auto blocks = std::to_array<Block>({
    {"169.254.0.0", 16, Reach::never}, {"100.100.100.200", 32, Reach::never}, {"168.63.129.16", 32, Reach::never},
    {"192.0.0.0", 24, Reach::never},   {"0.0.0.0", 8, Reach::never},          {"224.0.0.0", 3, Reach::never},
    {"127.0.0.0", 8, Reach::loopback}, {"10.0.0.0", 8, Reach::inner},         {"100.64.0.0", 10, Reach::inner},
    {"172.16.0.0", 12, Reach::inner},  {"192.0.2.0", 24, Reach::inner},       {"192.88.99.0", 24, Reach::inner},
    {"192.168.0.0", 16, Reach::inner}, {"198.18.0.0", 15, Reach::inner},      {"198.51.100.0", 24, Reach::inner},
    {"203.0.113.0", 24, Reach::inner}, {"0.0.0.0", 0, Reach::open},           {"::1", 128, Reach::loopback},
    {"fd00:ec2::", 32, Reach::never},  {"fd20:ce::254", 128, Reach::never},   {"2001::", 23, Reach::never},
    {"2002::", 16, Reach::never},  // Tunnels, which hide an IPv4 address.
    {"fc00::", 7, Reach::inner},       {"2001:db8::", 32, Reach::inner},      {"3fff::", 20, Reach::inner},
    {"2000::", 3, Reach::open},
});

std::optional<Address> parse_address(const std::string& text) {
  Address address{};
  if (inet_pton(AF_INET6, (text.contains(':') ? text : "::ffff:" + text).c_str(), address.data()) != 1)
    return std::nullopt;
  return address;
}

bool lies_in(const Address& address, const std::string& first, int bits) {
  const Address start = parse_address(first).value_or(Address());
  for (int bit = 0; bit < bits + (first.contains(':') ? 0 : 96); ++bit) {
    if (((address.at(bit / 8) ^ start.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

Reach reach_of(const std::string& text) {
  auto address = parse_address(text);
  if (!address) return Reach::never;
  // A NAT64 gateway passes this on to the IPv4 address at its end.
  if (lies_in(*address, "64:ff9b::", 96)) {
    std::fill_n(address->begin(), 10, 0);
    address->at(10) = address->at(11) = 0xFF;
  }
  const auto* block =
      std::ranges::find_if(blocks, [&](const Block& each) { return lies_in(*address, each.first, each.bits); });
  return block == blocks.end() ? Reach::never : block->reach;
}

std::vector<std::string> addresses_of(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return {};
  std::vector<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  freeaddrinfo(found);
  return addresses;
}

using Texts = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

Texts list_of_texts(std::span<const std::string> texts) {
  curl_slist* list = nullptr;
  for (const std::string& text : texts) list = curl_slist_append(list, text.c_str());
  return {list, curl_slist_free_all};
}

std::size_t ignore_body(char* /*data*/, std::size_t /*one*/, std::size_t count, void* /*unused*/) { return count; }

WebhookResult result_of_status(long status) {
  const bool is_delivered = status >= 200 && status < 300;
  return {.is_delivered = is_delivered,
          .is_final = is_delivered || (status >= 400 && status < 500 && status != 408 && status != 429),
          .text = std::format("HTTP {}", status)};
}

}  // namespace

Destination Destination::of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart name) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), name, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return std::string();
    return to_lower(std::unique_ptr<char, void (*)(void*)>(text, curl_free).get());
  };
  const bool is_url = is_plain_line(url) && curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  Destination destination{.scheme = part(CURLUPART_SCHEME),
                          .host = part(CURLUPART_HOST),
                          .port = static_cast<int>(parse_integer(part(CURLUPART_PORT)).value_or(0))};
  if (!is_url || (destination.scheme != "https" && destination.scheme != "http"))
    throw Error(ErrorKind::invalid, "The secret's url is not an https URL.");
  std::erase_if(destination.host, [](char c) { return c == '[' || c == ']'; });
  return destination;
}

std::string refusal_of(const Destination& destination, std::span<const std::string> addresses,
                       std::span<const std::string> allowed_hosts) {
  const std::string& host = destination.host;
  const bool is_listed = std::ranges::any_of(allowed_hosts, [&](std::string_view entry) {
    return entry == host || (entry.starts_with("*.") && host.ends_with(entry.substr(1)));
  });
  constexpr std::string_view remedy = "The operator can allow its host in LOCHAN_WEBHOOK__ALLOW_HOSTS.";
  if (!is_listed && (destination.scheme != "https" || destination.port != 443))
    return std::format("The URL is not https on port 443. {}", remedy);
  for (const std::string& address : addresses) {
    const Reach reach = reach_of(address);
    if (reach == Reach::never)
      return "The host has a link-local, metadata or reserved address, which is never allowed.";
    if (reach == Reach::loopback && !(is_listed && host == "localhost"))
      return "The host has a loopback address. Name it localhost, and list that in LOCHAN_WEBHOOK__ALLOW_HOSTS.";
    if (reach == Reach::inner && !is_listed) return std::format("The host has a private address. {}", remedy);
  }
  return {};
}

WebhookResult post_webhook(const Settings& settings, const std::string& url, const std::vector<std::string>& headers,
                           const std::string& body) {
  const Destination destination = Destination::of(url);
  std::string refusal = refusal_of(destination, {}, settings.webhook_hosts);
  std::vector<std::string> addresses = refusal.empty() ? addresses_of(destination.host) : std::vector<std::string>();
  refusal = refusal_of(destination, addresses, settings.webhook_hosts);
  if (!refusal.empty()) return {.is_final = true, .text = refusal};

  WebhookResult result{.text = "The host's name does not resolve."};
  addresses.resize(std::min(addresses.size(), addresses_tried_max));
  const Texts header_list = list_of_texts(headers);
  for (const std::string& address : addresses) {
    const Texts route =
        list_of_texts(std::array{std::format("::{}:", address.contains(':') ? '[' + address + ']' : address)});
    const std::unique_ptr<CURL, void (*)(CURL*)> request(curl_easy_init(), curl_easy_cleanup);
    CURL* handle = request.get();
    curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, route.get());
    curl_easy_setopt(handle, CURLOPT_PROXY, settings.webhook_proxy.c_str());
    curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    if (!settings.webhook_ca_bundle.empty())
      curl_easy_setopt(handle, CURLOPT_CAINFO, settings.webhook_ca_bundle.c_str());
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, header_list.get());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, webhook_limit_ms);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, webhook_limit_ms / 2);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, ignore_body);
    const CURLcode outcome = curl_easy_perform(handle);
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    if (status != 0) return result_of_status(status);
    result.text = std::format("No answer: {}.", curl_easy_strerror(outcome));
    long sent = 0;
    curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent);
    if (sent > 0) break;
  }
  return result;
}

}  // namespace lochan::protocol
